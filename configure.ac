AC_PREREQ([2.69])
AC_INIT([farsum], [0.1.0])
AC_CONFIG_SRCDIR([include/farsum.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar nostdinc -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: ${CFLAGS="-O2 -g"}
AC_PROG_CC
AC_PROG_CXX
FARSUM_FORTRAN_OPTION
AC_PROG_FC
AM_PROG_AR
LT_INIT
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

# The command's tests need NumPy, which the first python3 on the path may lack.
AC_ARG_VAR([PYTHON], [a Python 3 with NumPy, for the tests])
AS_IF([test -z "$PYTHON"], [
  PYTHON=python3
  $PYTHON -c 'import numpy' 2>/dev/null || PYTHON=/usr/bin/python3
])

AC_OPENMP
AS_IF([test "$ac_cv_prog_c_openmp" = unsupported],
  [AC_MSG_ERROR([$CC has no OpenMP; install its runtime (libomp-dev for clang) or use gcc])])
AC_SEARCH_LIBS([sqrt], [m])

# Only the command decodes text, so the library stays free of libiconv where that is separate.
AC_CHECK_FUNC([iconv_open], [], [ICONV_LIBS=-liconv])
AC_SUBST([ICONV_LIBS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_FLAGS="-Wall -Wextra"
AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

AM_CONDITIONAL([HAVE_X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])
AM_CONDITIONAL([TEST_PYTHON_PACKAGE], [test "$cross_compiling,$enable_shared" = no,yes])
FARSUM_CUDA
FARSUM_CUNIT
FARSUM_FFTW
# Each call is to the newest function that the command needs.
FARSUM_FILE_LIBRARY([hdf5], [HDF5], [HDF5 snapshots], [-lhdf5], [hdf5.h], [H5Pget_virtual_count(H5P_DEFAULT, 0)],
  [libhdf5-dev 1.10 or later])
FARSUM_FILE_LIBRARY([zlib], [ZLIB], [gzipped input], [-lz], [zlib.h], [gzdopen(0, "rb")], [zlib1g-dev])
FARSUM_FILE_LIBRARY([libzip], [LIBZIP], [.npz files], [-lzip], [zip.h], [zip_open_from_source(0, 0, 0)], [libzip-dev])
FARSUM_MPI
FARSUM_FORTRAN

AC_CONFIG_FILES([Makefile farsum.pc bindings/fmm3d/farsum-fmm3d.pc bindings/fortran/farsum-fortran.pc
  bindings/fmm3d/farsum-fmm3d-v1.pc bindings/mpi/farsum-mpi.pc
  bindings/cmake/farsum-config.cmake bindings/cmake/farsum-config-version.cmake])
AC_OUTPUT

AC_MSG_NOTICE([CUDA back end: $cuda_summary])
AC_MSG_NOTICE([FFTW (GPL) in the periodic reference: $have_fftw])
AC_MSG_NOTICE([HDF5 snapshots: $have_hdf5])
AC_MSG_NOTICE([gzipped input (zlib): $have_zlib])
AC_MSG_NOTICE([.npz files (libzip): $have_libzip])
AC_MSG_NOTICE([libfarsum_mpi: $have_mpi])
AC_MSG_NOTICE([compiled Fortran module: $have_fortran])
AC_MSG_NOTICE([library tests (CUnit): $have_cunit])
