# The only makefile. Each directory's local.am appends to the variables that start here.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/lib
if HAVE_CUDA
AM_CPPFLAGS += -DHAVE_CUDA=1
endif
if HAVE_FFTW
AM_CPPFLAGS += -DHAVE_FFTW=1 $(FFTW_CFLAGS)
endif
AM_CFLAGS = -std=c11 -fno-math-errno $(WARNING_FLAGS) $(OPENMP_CFLAGS)
AM_CXXFLAGS = $(WARNING_FLAGS)
# Compile each source once: the static library takes the shared one's objects.
AM_LIBTOOLFLAGS = --tag=disable-static

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
dist_man_MANS =
dist_doc_DATA = LICENSE CHANGELOG.md CITATION.cff
EXTRA_DIST = quickstart build-aux/install-packages build-aux/nvcc-wrapper build-aux/manylinux \
  build-aux/bundled_licences.py
CLEANFILES =

TESTS =
TEST_EXTENSIONS = .sh .py
SH_LOG_COMPILER = $(SHELL)
PY_LOG_COMPILER = $(PYTHON) -B
AM_TESTS_ENVIRONMENT =

include_HEADERS = include/farsum.h
pkgconfig_DATA = farsum.pc

# Every internal symbol is visible here, for the tests.
noinst_LTLIBRARIES = libfarsum_core.la
libfarsum_core_la_SOURCES =
libfarsum_core_la_LIBADD = $(CUDA_LIBS) $(FFTW_LIBS)

lib_LTLIBRARIES = libfarsum.la
libfarsum_la_SOURCES =
libfarsum_la_LIBADD = libfarsum_core.la
libfarsum_la_LIBTOOLFLAGS =
libfarsum_la_LDFLAGS = -version-info 0:0:0 -no-undefined -export-symbols-regex '^farsum_'

include build-aux/cuda.am

include lib/base/local.am
include lib/math/local.am
include lib/pair/local.am
include lib/tree/local.am
include lib/ranks/local.am
include lib/sum/local.am
include lib/routes/local.am
include lib/control/local.am
include lib/driver/local.am
include lib/soft/local.am
include lib/boxes/local.am
include lib/periodic/local.am
include lib/exclusions/local.am
include lib/quadrupoles/local.am
include lib/mpi/local.am
include lib/bricks/local.am
include lib/systems/local.am
include lib/molecules/local.am
include lib/api/local.am
libfarsum_core_la_SOURCES += lib/all_steps.h
include lib/cpu/local.am
include lib/reference/local.am
include cuda/local.am
include cli/local.am
include bindings/cmake/local.am
include bindings/fmm3d/local.am
include bindings/lammps/local.am
include bindings/mpi/local.am
include bindings/fortran/local.am
include bindings/python/local.am
include bindings/rebound/local.am
include tests/local.am
include examples/local.am
include doc/local.am
include bench/local.am
