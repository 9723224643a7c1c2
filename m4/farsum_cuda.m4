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
    [GPU architectures, such as 90 or 80,90 (default: the main ones from 75 up that nvcc knows)])])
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
AS_IF([test "$have_cuda" = yes], [
  _FARSUM_CUDA_ARCHITECTURES
  _FARSUM_CUDA_RUNTIME
])
AC_SUBST([CUDA_NVCCFLAGS])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([HAVE_CUDA], [test "$have_cuda" = yes])
])

# Machine code for each architecture, and PTX of the last one for GPUs that are newer still.
AC_DEFUN([_FARSUM_CUDA_ARCHITECTURES], [
cuda_archs=`echo "$with_cuda_arch" | tr , ' '`
AS_IF([test -z "$cuda_archs"], [
  for arch in 75 80 86 90 100 120; do
    "$NVCC" --list-gpu-arch | grep -qx "compute_$arch" && cuda_archs="$cuda_archs $arch"
  done
])
for arch in $cuda_archs; do
  CUDA_NVCCFLAGS="$CUDA_NVCCFLAGS -gencode=arch=compute_$arch,code=sm_$arch"
done
CUDA_NVCCFLAGS="$CUDA_NVCCFLAGS -gencode=arch=compute_$arch,code=compute_$arch -Xcompiler=-Wall,-Wextra"
AS_IF([test "$enable_werror" = yes], [CUDA_NVCCFLAGS="$CUDA_NVCCFLAGS -Werror=all-warnings"])
cuda_summary="yes, for `echo $cuda_archs`"

AC_MSG_CHECKING([whether $NVCC compiles for `echo $cuda_archs`])
echo '__global__ void kernel() {}' > conftest.cu
AS_IF(["$NVCC" -std=c++17 $CUDA_NVCCFLAGS $NVCCFLAGS -c conftest.cu >&AS_MESSAGE_LOG_FD 2>&1],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_FAILURE([nvcc fails; check --with-cuda-arch, or configure --without-cuda])])
rm -f conftest.cu conftest.o
])

# The static runtime, and never libcuda, lets one binary load on machines with and without a GPU.
AC_DEFUN([_FARSUM_CUDA_RUNTIME], [
cuda_nvcc=`command -v "$NVCC"`
cuda_nvcc=`readlink -f "$cuda_nvcc"`
cuda_root=`AS_DIRNAME(["$cuda_nvcc"])`
cuda_root=`AS_DIRNAME(["$cuda_root"])`
# A distribution's toolkit is already on the compiler's own paths.
AS_IF([test "$cuda_root" != /usr], [
  CUDA_CPPFLAGS="-isystem $cuda_root/include"
  for dir in "$cuda_root/lib" "$cuda_root/lib64"; do
    test -f "$dir/libcudart_static.a" && CUDA_LIBS="-L$dir"
  done
])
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
