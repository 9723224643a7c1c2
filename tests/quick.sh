#!/bin/sh
# The small tests that between them launch every kernel, for a build that is not to run the whole suite.
exec tests/suite_cpu quick environment
