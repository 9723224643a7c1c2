#!/bin/sh
# The shared library exports the functions of farsum.h and nothing else.
set -eu
library=.libs/libfarsum.so
test -f "$library" || exit 77

declared=$(sed -n 's/^[a-z].*[ *]\(farsum_[a-z0-9_]*\)(.*/\1/p' "${srcdir:?}/include/farsum.h" | sort)
exported=$(${NM:-nm} -D --defined-only "$library" | awk '{ print $3 }' | sort)
if test -z "$declared" || test "$declared" != "$exported"; then
  echo "declared or exported, but not both:"
  printf '%s\n%s\n' "$declared" "$exported" | sort | uniq -u
  exit 1
fi
