#!/bin/sh
# Compiles the modules and ranks.f90 with MPI's own Fortran compiler, as a user would, and starts three ranks.
set -eu
root=$(cd "${srcdir:?}" && pwd)
libraries=$PWD/.libs
compiler=$(echo "${MPICC:-}" | sed -n 's,mpicc\([^/ ]*\)$,mpifort\1,p')
test -f "$libraries/libfarsum_mpi.so" && command -v "$compiler" >/dev/null || exit 77
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$compiler" "$root/bindings/fortran/farsum.f90" "$root/bindings/fortran/farsum_mpi.f90" \
  "$root/bindings/fortran/farsum_molecules.f90" \
  "$root/tests/fortran/ranks.f90" -L"$libraries" -lfarsum_mpi -lfarsum -o ranks
LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} MPI_TIMEOUT=${MPI_TIMEOUT:-60} \
  "$root/tests/mpi/launch.sh" 3 ./ranks
