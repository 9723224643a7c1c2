#!/bin/sh
# Starts the programs that link the shared library, each of which checks its own answer.
set -eu
launch=$(dirname "$0")/launch.sh
"$launch" 2 tests/mpi/header
"$launch" 3 examples/ranks
