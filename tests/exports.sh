#!/bin/sh
# Each shared library exports the functions of its headers and nothing else, and libfarsum links no MPI.
set -eu

check_exports() {
  declared=$(for header; do cat "${srcdir:?}/include/$header.h"; done |
    sed -n '/^typedef/d; s/^[a-z].*[ *]\(farsum_[a-z0-9_]*\)(.*/\1/p' | sort)
  exported=$(${NM:-nm} -D --defined-only ".libs/lib$1.so" | awk '{ print $3 }' | sort)
  if test -z "$declared" || test "$declared" != "$exported"; then
    echo "declared in $1.h or exported, but not both:"
    printf '%s\n%s\n' "$declared" "$exported" | sort | uniq -u
    exit 1
  fi
}

test -f .libs/libfarsum.so || exit 77
check_exports farsum farsum_molecules
if test -f .libs/libfarsum_mpi.so; then check_exports farsum_mpi; fi

needed=$(${OBJDUMP:-objdump} -p .libs/libfarsum.so && ${NM:-nm} -D --undefined-only .libs/libfarsum.so)
if echo "$needed" | grep -E 'NEEDED.*mpi| P?MPI_'; then
  echo "libfarsum must not need MPI."
  exit 1
fi
