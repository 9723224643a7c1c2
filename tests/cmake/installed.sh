#!/bin/sh
# installed.sh BUILD: installs a finished build in a scratch folder, away from its prefix. It then builds and
# runs a CMake project against the shared libraries there, and against the static ones alone.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
quietly() { "$@" >"$work/log" 2>&1 || { cat "$work/log" && exit 1; }; }

quietly make -C "$1" install DESTDIR="$work/stage"
libdir=$(dirname "$(find "$work/stage" -name libfarsum.a)")
mpi=$(if [ -f "$libdir/pkgconfig/farsum-mpi.pc" ]; then echo ON; else echo OFF; fi)

build_and_run() {
  quietly cmake -S "$here" -B "$work/build" -DCMAKE_PREFIX_PATH="$(dirname "$libdir")" -DEXPECT_MPI="$mpi"
  quietly cmake --build "$work/build"
  LD_LIBRARY_PATH=$libdir ctest --test-dir "$work/build" --output-on-failure --no-tests=error
}

build_and_run
rm "$libdir"/*.so*
build_and_run
