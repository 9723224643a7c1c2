# FARSUM_CUNIT
# ------------
# Sets the conditional HAVE_CUNIT, CUNIT_CFLAGS and CUNIT_LIBS. With --disable-shared the tests take CUnit's
# static archive, so that they can be copied to a machine that lacks it.
AC_DEFUN([FARSUM_CUNIT], [
PKG_CHECK_MODULES([CUNIT], [cunit], [], [CUNIT_LIBS=-lcunit])
AS_IF([test "$enable_shared" = no], [CUNIT_LIBS=`echo "$CUNIT_LIBS" | sed 's/-lcunit/-l:libcunit.a/'`])

AC_MSG_CHECKING([whether programs link with CUnit])
cunit_saved_CPPFLAGS=$CPPFLAGS cunit_saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $CUNIT_CFLAGS" LIBS="$CUNIT_LIBS $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <CUnit/Basic.h>]], [[return CU_initialize_registry();]])],
  [have_cunit=yes], [have_cunit=no])
CPPFLAGS=$cunit_saved_CPPFLAGS LIBS=$cunit_saved_LIBS
AC_MSG_RESULT([$have_cunit])
AM_CONDITIONAL([HAVE_CUNIT], [test "$have_cunit" = yes])
])
