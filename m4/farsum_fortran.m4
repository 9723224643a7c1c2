# FARSUM_FORTRAN_OPTION
# ---------------------
# Comes before AC_PROG_FC.
# To libtool, FC=no means that there is no Fortran compiler. A cross build has one only if FC names it.
AC_DEFUN([FARSUM_FORTRAN_OPTION], [
AC_ARG_ENABLE([fortran],
  [AS_HELP_STRING([--disable-fortran], [do not compile the Fortran module (default: if FC can)])])
AS_CASE([$enable_fortran,$cross_compiling,$FC], [no,* | ,yes,], [FC=no])
])

# FARSUM_FORTRAN
# --------------
# Sets the conditional HAVE_FORTRAN, have_fortran, fmoddir and FORTRAN_WARNING_FLAGS. It comes after WARNING_FLAGS
# is set.
AC_DEFUN([FARSUM_FORTRAN], [
have_fortran=no
AS_IF([test -n "$FC" && test "$FC" != no], [
  AC_LANG_PUSH([Fortran])
  ac_ext=f90
  AC_MSG_CHECKING([whether $FC compiles the Fortran module])
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([`sed 's/^module farsum/module conftest/' "$srcdir/bindings/fortran/farsum.f90"`])],
    [test -f conftest.mod && have_fortran=yes])
  rm -f conftest.mod
  AC_MSG_RESULT([$have_fortran])
  AC_LANG_POP([Fortran])
])
AS_IF([test "$enable_fortran,$have_fortran" = yes,no],
  [AC_MSG_ERROR([no compiler for the Fortran module was found; install gfortran or set FC])])
AM_CONDITIONAL([HAVE_FORTRAN], [test "$have_fortran" = yes])

AS_IF([test "$ac_cv_fc_compiler_gnu" = yes], [FORTRAN_WARNING_FLAGS="-std=f2018 $WARNING_FLAGS"])
AC_SUBST([FORTRAN_WARNING_FLAGS])
# Not in includedir: pkg-config leaves out -I/usr/include, where compilers do not look for modules.
AC_SUBST([fmoddir], ['${libdir}/farsum/fortran'])
])
