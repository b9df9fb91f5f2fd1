// What lets one source compile for the host and for a CUDA device.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#define RBFCS_HD __host__ __device__ __forceinline__
#define RBFCS_UNROLL _Pragma("unroll")
#else
#define RBFCS_HD inline __attribute__((always_inline))
#define RBFCS_UNROLL _Pragma("GCC unroll 16")
#endif

namespace rbfcs {

using std::int64_t;
using std::uint32_t;
using std::uint64_t;

// These also take the compiler's vector types. Given a NaN, both return `a`.
template <class T>
RBFCS_HD T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
RBFCS_HD T greater(T a, T b) {
  return b > a ? b : a;
}

RBFCS_HD float root(float x) { return sqrtf(x); }
RBFCS_HD double root(double x) { return sqrt(x); }
RBFCS_HD bool is_finite(double x) { return x - x == 0; }
RBFCS_HD int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
RBFCS_HD int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

template <class To, class From>
RBFCS_HD To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// V is T, or a vector of them. A GPU would copy a number's bytes one at a time.
template <class V, class T>
RBFCS_HD V load(const T* from) {
  if constexpr (std::is_same_v<V, T>) {
    return *from;
  } else {
    V vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
  }
}

template <class V, class T>
RBFCS_HD void store(T* to, V vector) {
  if constexpr (std::is_same_v<V, T>) {
    *to = vector;
  } else {
    memcpy(to, &vector, sizeof vector);
  }
}

// The first index in [begin, end) at which a monotone predicate holds, or `end`.
template <class Predicate>
RBFCS_HD int64_t first_where(int64_t begin, int64_t end, Predicate holds) {
  while (begin < end) {
    const int64_t middle = begin + (end - begin) / 2;
    if (holds(middle)) {
      end = middle;
    } else {
      begin = middle + 1;
    }
  }
  return begin;
}

}  // namespace rbfcs
