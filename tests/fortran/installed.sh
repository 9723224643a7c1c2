#!/bin/sh
# installed.sh BUILD: installs a finished build in a scratch folder. With nothing but pkg-config's flags, it
# then compiles and runs the Fortran example, against the compiled module and against the module's source,
# and a caller of FMM3D.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if ! make -C "$1" install DESTDIR="$work/stage" >"$work/log" 2>&1; then cat "$work/log" && exit 1; fi
cd "$work"

pc_folder=$(dirname "$(find "$work/stage" -name farsum.pc)")
staged() { PKG_CONFIG_LIBDIR=$pc_folder pkg-config "$@"; }
flags() { PKG_CONFIG_SYSROOT_DIR=$work/stage PKG_CONFIG_LIBDIR=$pc_folder pkg-config --cflags --libs "$1"; }
LD_LIBRARY_PATH=$work/stage$(staged --variable=libdir farsum)
export LD_LIBRARY_PATH

# compile_and_run PACKAGE SOURCE...
compile_and_run() {
  package=$1 && shift
  # shellcheck disable=SC2046
  ${FC:-gfortran} "$@" $(flags "$package") -o program
  ./program
}

compile_and_run farsum-fortran "$root/examples/polar_sphere.f90"
compile_and_run farsum "$work/stage$(staged --variable=includedir farsum)/farsum.f90" "$root/examples/polar_sphere.f90"
compile_and_run farsum-fmm3d "$root/examples/fmm3d_caller.f90"

if ldd "$LD_LIBRARY_PATH/libfarsum.so" "$LD_LIBRARY_PATH/libfarsum_fmm3d.so" | grep fortran; then
  echo "The C libraries must not need a Fortran runtime." >&2
  exit 1
fi
