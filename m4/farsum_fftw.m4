# FARSUM_FFTW
# -----------
# Sets the conditional HAVE_FFTW, have_fftw, FFTW_CFLAGS and FFTW_LIBS. Only the periodic reference uses FFTW.
AC_DEFUN([FARSUM_FFTW], [
AC_ARG_WITH([fftw],
  [AS_HELP_STRING([--without-fftw],
    [do without FFTW, which is under the GPL and speeds up the periodic reference (default: used, if found)])],
  [], [with_fftw=check])
have_fftw=no
AS_IF([test "$with_fftw" != no], [
  PKG_CHECK_MODULES([FFTW], [fftw3], [], [FFTW_LIBS=-lfftw3])
  # In a cross build pkg-config may describe the build machine's library.
  AC_MSG_CHECKING([whether programs link with FFTW 3])
  fftw_saved_CPPFLAGS=$CPPFLAGS fftw_saved_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $FFTW_CFLAGS" LIBS="$FFTW_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <fftw3.h>]], [[fftw_cleanup();]])], [have_fftw=yes])
  CPPFLAGS=$fftw_saved_CPPFLAGS LIBS=$fftw_saved_LIBS
  AC_MSG_RESULT([$have_fftw])
  AS_IF([test "$have_fftw" = no && test "$with_fftw" != check],
    [AC_MSG_ERROR([no FFTW; install libfftw3-dev, or set FFTW_CFLAGS and FFTW_LIBS])])
])
AS_IF([test "$have_fftw" = no], [FFTW_CFLAGS= FFTW_LIBS=])
AM_CONDITIONAL([HAVE_FFTW], [test "$have_fftw" = yes])
])
