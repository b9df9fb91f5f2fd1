// Vectors of the widest size that this variant is built for, on the compiler's vector extensions.
#pragma once

#include <utility>

#include "core/portable.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace rbfcs {

constexpr int kVectorBytes = RBFCS_VECTOR_BYTES;

template <class T, int Bytes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Bytes)));
};

template <class T, int Bytes = kVectorBytes>
using Vector = typename VectorOf<T, Bytes>::type;

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

// Stops the compiler from loading a value again for each instruction that uses it.
template <class V>
RBFCS_HD void keep_in_register([[maybe_unused]] V& vector) {
#if (RBFCS_VECTOR_BYTES == 32 && defined(__AVX__)) || defined(__AVX512F__)
  asm("" : "+v"(vector));
#endif
}

template <class V, class = decltype(V{}[0])>
RBFCS_HD V root(V x) {
  std::decay_t<decltype(x[0])> lanes[sizeof x / sizeof x[0]];
  store(lanes, x);
#pragma omp simd
  for (size_t l = 0; l < sizeof x / sizeof x[0]; ++l) lanes[l] = root(lanes[l]);
  return load<V>(lanes);
}

template <class V, class T = std::decay_t<decltype(V{}[0])>>
RBFCS_HD T lane_sum(V x) {
  if constexpr (sizeof x > 16) {
    using Half = Vector<T, sizeof x / 2>;
    const T* lanes = reinterpret_cast<const T*>(&x);
    return lane_sum(load<Half>(lanes) + load<Half>(lanes + sizeof(Half) / sizeof(T)));
  } else if constexpr (sizeof(T) == 4) {
    return (x[0] + x[2]) + (x[1] + x[3]);
  } else {
    return x[0] + x[1];
  }
}

template <class V>
RBFCS_HD double lane_max(V x) {
  auto most = x[0];
  for (size_t l = 1; l < sizeof x / sizeof x[0]; ++l) most = greater(most, x[l]);
  return most;
}

// Shuffles across 16-byte pieces are slow, so transposes load pieces and shuffle within them.
template <class T>
constexpr int kPiece = 16 / sizeof(T);

// Piece i comes from row(first + i * kPiece).
template <class T, class Row>
RBFCS_HD Vector<T> load_pieces(Row row, int first) {
#if RBFCS_VECTOR_BYTES > 16 && defined(__AVX__)
  const auto piece = [&](int i) { return load<__m128>(row(first + i * kPiece<T>)); };
#endif
#if RBFCS_VECTOR_BYTES == 32 && defined(__AVX__)
  return Vector<T>(_mm256_set_m128(piece(1), piece(0)));
#elif RBFCS_VECTOR_BYTES == 64 && defined(__AVX512F__)
  const __m512 half = _mm512_insertf32x4(_mm512_castps128_ps512(piece(0)), piece(1), 1);
  return Vector<T>(_mm512_insertf32x4(_mm512_insertf32x4(half, piece(2), 2), piece(3), 3));
#else
  T lanes[kLanes<T>];
  for (int i = 0; i < kLanes<T>; i += kPiece<T>) memcpy(lanes + i, row(first + i), 16);
  return load<Vector<T>>(lanes);
#endif
}

// Interleaves the low or high halves of each piece of a and b.
template <class T, int High, size_t... L>
RBFCS_HD Vector<T> zip(Vector<T> a, Vector<T> b, std::index_sequence<L...>) {
  constexpr int k = kPiece<T>;
#define RBFCS_ZIPPED (L / k * k + High * k / 2 + L % k / 2 + L % 2 * kLanes<T>)...
#ifdef __clang__
  return __builtin_shufflevector(a, b, RBFCS_ZIPPED);
#else
  return __builtin_shuffle(a, b, decltype(a < b){RBFCS_ZIPPED});
#endif
#undef RBFCS_ZIPPED
}

// Reads kPiece columns from each of row(0) to row(kLanes - 1); out[j] then holds column j.
template <class T, class Row>
RBFCS_HD void load_columns(Row row, Vector<T> (&out)[kPiece<T>]) {
  constexpr int k = kPiece<T>;
  constexpr auto lanes = std::make_index_sequence<kLanes<T>>();
  for (int i = 0; i < k; ++i) out[i] = load_pieces<T>(row, i);
  for (int round = 1; round < k; round *= 2) {
    Vector<T> zipped[k];
    for (int i = 0; i < k / 2; ++i) {
      zipped[2 * i] = zip<T, 0>(out[i], out[i + k / 2], lanes);
      zipped[2 * i + 1] = zip<T, 1>(out[i], out[i + k / 2], lanes);
    }
    for (int i = 0; i < k; ++i) out[i] = zipped[i];
  }
}

// Lane by lane, the 64-bit product of the low 32 bits and a constant.
RBFCS_HD Vector<uint64_t> low_product(Vector<uint64_t> a, uint32_t b) {
#if RBFCS_VECTOR_BYTES == 16 && defined(__SSE2__)
  return Vector<uint64_t>(_mm_mul_epu32(__m128i(a), _mm_set1_epi64x(b)));
#elif RBFCS_VECTOR_BYTES == 32 && defined(__AVX2__)
  return Vector<uint64_t>(_mm256_mul_epu32(__m256i(a), _mm256_set1_epi64x(b)));
#elif RBFCS_VECTOR_BYTES == 64 && defined(__AVX512F__)
  return Vector<uint64_t>(_mm512_maskz_mul_epu32(0xff, __m512i(a), _mm512_set1_epi64(b)));
#else
  return (a & 0xffffffffu) * uint64_t(b);
#endif
}

}  // namespace rbfcs
