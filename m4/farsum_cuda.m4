# FARSUM_CUDA
# -----------
# Finds nvcc and the static CUDA runtime. Sets the conditional HAVE_CUDA, and NVCC, CUDA_NVCCFLAGS,
# CUDA_CPPFLAGS and CUDA_LIBS; the last three are empty without CUDA.
AC_DEFUN([FARSUM_CUDA], [
AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--without-cuda], [leave out the CUDA back end (default: build it if nvcc is found)])],
  [], [with_cuda=auto])
AC_ARG_WITH([cuda-arch],
  [AS_HELP_STRING([--with-cuda-arch=LIST],
    [GPU architectures, such as 90, 80,90 or native (default: the main ones from 75 up that nvcc knows)])])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [more flags for the CUDA compiler])

AS_CASE([$with_cuda], [yes|no|auto], [],
  [AC_MSG_ERROR([--with-cuda takes no directory; name the compiler with NVCC=$with_cuda/bin/nvcc])])
AS_IF([test "$with_cuda,$cross_compiling" = auto,yes], [with_cuda=no])

have_cuda=no
cuda_summary=no
AS_IF([test "$with_cuda" != no], [
  AC_PATH_PROG([NVCC], [nvcc], [], [$PATH$PATH_SEPARATOR/usr/local/cuda/bin])
  AS_IF([test -n "$NVCC"], [have_cuda=yes],
    [test "$with_cuda" = yes], [AC_MSG_ERROR([nvcc is not on the path; name it with NVCC=...])])
])
AS_IF([test "$have_cuda" = yes], [_FARSUM_CUDA_RELEASE])
AS_IF([test "$have_cuda" = yes], [
  _FARSUM_CUDA_ARCHITECTURES
  _FARSUM_CUDA_RUNTIME
])
AC_SUBST([CUDA_NVCCFLAGS])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([HAVE_CUDA], [test "$have_cuda" = yes])
])

AC_DEFUN([_FARSUM_ASK_TOOLKIT], [$($SHELL "$srcdir/build-aux/cuda-toolkit" "$NVCC" $1)])

# A distribution may have put an older toolkit on the path, which must not stop a build that did not ask for it.
AC_DEFUN([_FARSUM_CUDA_RELEASE], [
cuda_release=_FARSUM_ASK_TOOLKIT([release])
AS_IF([test -n "$cuda_release" && test "${cuda_release%%.*}" -lt 12], [
  have_cuda=no
  cuda_too_old="$NVCC is of CUDA $cuda_release, and farsum needs 12.0 or later"
  cuda_summary="no, as $cuda_too_old"
  AS_IF([test "$with_cuda" = yes], [AC_MSG_ERROR([$cuda_too_old])], [AC_MSG_WARN([$cuda_too_old])])
])
])

AC_DEFUN([_FARSUM_CUDA_ARCHITECTURES], [
cuda_archs=_FARSUM_ASK_TOOLKIT([architectures "$with_cuda_arch"])
CUDA_NVCCFLAGS="_FARSUM_ASK_TOOLKIT([gencode "$cuda_archs"]) -Xcompiler=-Wall,-Wextra"
AS_IF([test "$enable_werror" = yes], [CUDA_NVCCFLAGS="$CUDA_NVCCFLAGS -Werror=all-warnings"])
# Line numbers make the code for each architecture several times larger.
AS_CASE([" $CFLAGS "], [*" -g"*], [CUDA_NVCCFLAGS="$CUDA_NVCCFLAGS -lineinfo"])
cuda_summary="yes, for $cuda_archs"

AC_MSG_CHECKING([whether $NVCC compiles for $cuda_archs])
echo '__global__ void kernel() {}' > conftest.cu
AS_IF(["$NVCC" -std=c++17 $CUDA_NVCCFLAGS $NVCCFLAGS -c conftest.cu >&AS_MESSAGE_LOG_FD 2>&1],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_FAILURE([nvcc fails; check --with-cuda-arch, name a host compiler that it accepts with NVCCFLAGS=-ccbin=..., or configure --without-cuda])])
rm -f conftest.cu conftest.o
])

# The static runtime, and never libcuda, lets one binary load on machines with and without a GPU.
AC_DEFUN([_FARSUM_CUDA_RUNTIME], [
cuda_headers=_FARSUM_ASK_TOOLKIT([headers])
cuda_libraries=_FARSUM_ASK_TOOLKIT([libraries])
CUDA_CPPFLAGS=${cuda_headers:+-isystem $cuda_headers}
CUDA_LIBS=${cuda_libraries:+-L$cuda_libraries}
CUDA_LIBS="$CUDA_LIBS -lcudart_static -lstdc++ -ldl -lrt -lpthread"

AC_MSG_CHECKING([whether C programs link with the static CUDA runtime])
cuda_saved_CPPFLAGS=$CPPFLAGS cuda_saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS" LIBS="$CUDA_LIBS $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <cuda_runtime_api.h>]], [[return cudaFree(0);]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_FAILURE([libcudart_static.a is not usable; set LDFLAGS, or configure --without-cuda])])
CPPFLAGS=$cuda_saved_CPPFLAGS LIBS=$cuda_saved_LIBS
])
