# FARSUM_HDF5
# -----------
# Sets the conditional HAVE_HDF5, have_hdf5, HDF5_CFLAGS and HDF5_LIBS. Only the command links HDF5.
AC_DEFUN([FARSUM_HDF5], [
AC_ARG_WITH([hdf5],
  [AS_HELP_STRING([--without-hdf5], [leave HDF5 snapshots out of the command (default: in, if found)])],
  [], [with_hdf5=check])
have_hdf5=no
AS_IF([test "$with_hdf5" != no], [
  PKG_CHECK_MODULES([HDF5], [hdf5], [], [HDF5_LIBS=-lhdf5])
  # In a cross build pkg-config may describe the build machine's library.
  AC_MSG_CHECKING([whether programs link with HDF5 1.10 or later])
  hdf5_saved_CPPFLAGS=$CPPFLAGS hdf5_saved_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $HDF5_CFLAGS" LIBS="$HDF5_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <hdf5.h>]], [[return H5Pget_virtual_count(H5P_DEFAULT, 0);]])],
    [have_hdf5=yes])
  CPPFLAGS=$hdf5_saved_CPPFLAGS LIBS=$hdf5_saved_LIBS
  AC_MSG_RESULT([$have_hdf5])
  AS_IF([test "$have_hdf5" = no && test "$with_hdf5" != check],
    [AC_MSG_ERROR([no HDF5; install libhdf5-dev, or set HDF5_CFLAGS and HDF5_LIBS])])
])
AC_SUBST([have_hdf5])
AM_CONDITIONAL([HAVE_HDF5], [test "$have_hdf5" = yes])
])
