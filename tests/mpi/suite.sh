#!/bin/sh
# Runs the suites with each number of ranks in $MPI_RANKS. Arguments go to the program: try --cuda, or a test's name.
set -eu
for ranks in ${MPI_RANKS:-1 2 3 8}; do
  echo "== $ranks ranks"
  "$(dirname "$0")/launch.sh" "$ranks" tests/mpi/suite "$@"
done
