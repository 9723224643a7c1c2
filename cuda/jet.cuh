// A number with its derivatives in N directions. Run on these, the code for charges gives dipoles, and the
// code for gradients gives Hessians, with exactly the same degrees kept.
#ifndef FS_JET_CUH
#define FS_JET_CUH

#include <cuda_runtime.h>

template <int N, class T> struct fs_jet {
  T value, slope[N];

  fs_jet() = default;
  __device__ fs_jet(T constant) : value(constant), slope{} {}
  template <class Other> __device__ explicit fs_jet(const fs_jet<N, Other> &other) : value(T(other.value)) {
    for (int i = 0; i < N; i++) slope[i] = T(other.slope[i]);
  }

  friend __device__ fs_jet operator+(fs_jet a, const fs_jet &b) {
    a.value += b.value;
    for (int i = 0; i < N; i++) a.slope[i] += b.slope[i];
    return a;
  }
  friend __device__ fs_jet operator*(T factor, fs_jet a) {
    a.value *= factor;
    for (int i = 0; i < N; i++) a.slope[i] *= factor;
    return a;
  }
  friend __device__ fs_jet operator*(fs_jet a, const fs_jet &b) {
    for (int i = 0; i < N; i++) a.slope[i] = a.slope[i] * b.value + a.value * b.slope[i];
    a.value *= b.value;
    return a;
  }
  friend __device__ fs_jet operator-(const fs_jet &a, const fs_jet &b) { return a + T(-1) * b; }
  __device__ void operator+=(const fs_jet &b) { *this = *this + b; }

  friend __device__ fs_jet rsqrt(fs_jet a) {
    const T inverse = rsqrt(a.value);
    a = (T(-0.5) * inverse * inverse) * a;
    a.value = 1;
    return inverse * a;
  }
};

// What a kernel that works in V stores, and what it takes for the steps that need double.
template <class V> struct fs_number {
  using Stored = V;
  using Wide = double;
  static constexpr bool IS_JET = false;
};

template <int N, class T> struct fs_number<fs_jet<N, T>> {
  using Stored = T;
  using Wide = fs_jet<N, double>;
  static constexpr bool IS_JET = true;
};

#endif
