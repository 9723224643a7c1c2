# FARSUM_FILE_LIBRARY(name, NAME, FILES, LINK-FLAG, HEADER, CALL, PACKAGE)
# ------------------------------------------------------------------------
# An optional library through which the command reads FILES; only the command links it. `name` is
# pkg-config's. Sets have_name, NAME_CFLAGS, NAME_LIBS, the conditional HAVE_NAME, and NAME_FOUND to 1 or 0.
AC_DEFUN([FARSUM_FILE_LIBRARY], [
AC_ARG_WITH([$1],
  [AS_HELP_STRING([--without-$1], [leave $3 out of the command (default: in, if found)])],
  [], [with_$1=check])
have_$1=no $2_FOUND=0
AS_IF([test "$with_$1" != no], [
  PKG_CHECK_MODULES([$2], [$1], [], [$2_LIBS=$4])
  # In a cross build pkg-config may describe the build machine's library.
  AC_MSG_CHECKING([whether programs link with $1])
  saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $$2_CFLAGS" LIBS="$$2_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$5>]], [[return !$6;]])], [have_$1=yes $2_FOUND=1])
  CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS
  AC_MSG_RESULT([$have_$1])
  AS_IF([test "$have_$1" = no && test "$with_$1" != check],
    [AC_MSG_ERROR([no $1; install $7, or set $2_CFLAGS and $2_LIBS])])
])
AS_IF([test "$have_$1" = no], [$2_CFLAGS= $2_LIBS=])
AC_SUBST([have_$1])
AC_SUBST([$2_FOUND])
AM_CONDITIONAL([HAVE_$2], [test "$have_$1" = yes])
])
