# FARSUM_MPI_WRAPPER_FLAGS
# ------------------------
# Sets MPI_CFLAGS and MPI_LIBS from the command that $MPICC would run. Open MPI, MPICH and their derivatives
# all print it for -show.
AC_DEFUN([FARSUM_MPI_WRAPPER_FLAGS], [
mpi_previous=
for mpi_word in `$MPICC -show 2>/dev/null`; do
  AS_CASE([$mpi_previous,$mpi_word],
    [-Xlinker,* | *,-Xlinker], [MPI_LIBS="$MPI_LIBS $mpi_word"],
    [-isystem,*], [MPI_CFLAGS="$MPI_CFLAGS -I$mpi_word"],
    [AS_CASE([$mpi_word],
      [-I* | -D*], [MPI_CFLAGS="$MPI_CFLAGS $mpi_word"],
      [-L* | -l* | -Wl,* | -pthread], [MPI_LIBS="$MPI_LIBS $mpi_word"])])
  mpi_previous=$mpi_word
done
])

# FARSUM_MPI
# ----------
# Sets the conditional HAVE_MPI, have_mpi, MPI_CFLAGS, MPI_LIBS and MPIEXEC. Only libfarsum_mpi and its callers
# link MPI.
AC_DEFUN([FARSUM_MPI], [
AC_ARG_WITH([mpi],
  [AS_HELP_STRING([--without-mpi], [do not build libfarsum_mpi (default: built, if MPI is found)])],
  [], [with_mpi=check])
AC_ARG_VAR([MPICC], [the MPI C compiler, which is asked for its flags])
AC_ARG_VAR([MPI_CFLAGS], [C compiler flags for MPI, in place of those of MPICC])
AC_ARG_VAR([MPI_LIBS], [linker flags for MPI, in place of those of MPICC])
AC_ARG_VAR([MPIEXEC], [the command that starts the ranks of the tests])
have_mpi=no
AS_IF([test "$with_mpi" != no], [
  # In a cross build the wrapper on the path describes the build machine's library.
  AS_IF([test "$cross_compiling" != yes], [AC_CHECK_PROGS([MPICC], [mpicc])])
  AS_IF([test -n "$MPICC" && test -z "$MPI_CFLAGS$MPI_LIBS"], [FARSUM_MPI_WRAPPER_FLAGS])
  AC_MSG_CHECKING([whether programs link with MPI 3 or later])
  mpi_saved_CPPFLAGS=$CPPFLAGS mpi_saved_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $MPI_CFLAGS" LIBS="$MPI_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]],
      [[MPI_Comm node; return MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);]])],
    [have_mpi=yes])
  CPPFLAGS=$mpi_saved_CPPFLAGS LIBS=$mpi_saved_LIBS
  AC_MSG_RESULT([$have_mpi])
  AS_IF([test "$have_mpi" = no && test "$with_mpi" != check],
    [AC_MSG_ERROR([no MPI; install libopenmpi-dev, or set MPICC, or MPI_CFLAGS and MPI_LIBS])])
])
AS_IF([test "$have_mpi" = no], [MPI_CFLAGS= MPI_LIBS=], [
  # A launcher must come from the same MPI as the library: mpicc.mpich goes with mpiexec.mpich.
  AS_IF([test -z "$MPIEXEC"], [
    MPIEXEC=`echo "$MPICC" | sed -n 's,mpicc\([[^/ ]]*\)$,mpiexec\1,p'`
    command -v "$MPIEXEC" >/dev/null 2>&1 || MPIEXEC=mpiexec
  ])
])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])
])
