// A strided view of the caller's numbers, in whatever type they are stored.
#pragma once

#include <type_traits>

#include "core/portable.h"

namespace rbfcs {

enum class Dtype { f16, bf16, f32, f64, i8, u8, i16, u16, i32, u32, i64, u64 };

struct Half {
  std::uint16_t bits;

  // No branch, so that loops vectorise, and no subnormal float, which flush-to-zero would lose.
  RBFCS_HD operator float() const {
    const uint32_t magnitude = bits & 0x7fffu;
    const uint32_t bias = magnitude >= 0x7c00u ? 224u << 23 : 112u << 23;
    const uint32_t normal = (magnitude << 13) + bias;
    const uint32_t subnormal = bit_cast<uint32_t>(float(int(magnitude)) * 0x1p-24f);
    const uint32_t small = magnitude < 0x400u ? ~0u : 0u;
    return bit_cast<float>((subnormal & small) | (normal & ~small) |
                           uint32_t(bits & 0x8000u) << 16);
  }
};

struct BFloat16 {
  std::uint16_t bits;

  RBFCS_HD operator float() const { return bit_cast<float>(uint32_t(bits) << 16); }
};

template <class S>
constexpr bool kIsLong = std::is_integral_v<S> && sizeof(S) == 8;

// The floating type that holds a stored value without loss, unless it is long.
template <class S>
using Exact = std::conditional_t<(sizeof(S) <= 2 || std::is_same_v<S, float>), float, double>;

struct Matrix {
  const void* data = nullptr;
  Dtype dtype = Dtype::f64;
  int64_t rows = 0, cols = 0;
  int64_t row_stride = 0, col_stride = 0;  // in elements; may be zero or negative

  // Calls `use` with the data as a pointer to its own type.
  template <class Use>
  RBFCS_HD void visit(Use use) const {
    switch (dtype) {
      case Dtype::f16:
        return use(static_cast<const Half*>(data));
      case Dtype::bf16:
        return use(static_cast<const BFloat16*>(data));
      case Dtype::f32:
        return use(static_cast<const float*>(data));
      case Dtype::f64:
        return use(static_cast<const double*>(data));
      case Dtype::i8:
        return use(static_cast<const std::int8_t*>(data));
      case Dtype::u8:
        return use(static_cast<const std::uint8_t*>(data));
      case Dtype::i16:
        return use(static_cast<const std::int16_t*>(data));
      case Dtype::u16:
        return use(static_cast<const std::uint16_t*>(data));
      case Dtype::i32:
        return use(static_cast<const std::int32_t*>(data));
      case Dtype::u32:
        return use(static_cast<const uint32_t*>(data));
      case Dtype::i64:
        return use(static_cast<const int64_t*>(data));
      case Dtype::u64:
        return use(static_cast<const uint64_t*>(data));
    }
  }

  RBFCS_HD double at(int64_t row, int64_t col) const {
    double value = 0;
    visit([&](auto* typed) { value = double(typed[row * row_stride + col * col_stride]); });
    return value;
  }
};

// (value - centre) * scale, rounded to T only after the subtraction: map coordinates and
// timestamps keep their digits. The centre is one of the stored values, so Exact<S> holds it.
template <class T, class S>
RBFCS_HD T centred(S value, double centre, double scale) {
  if constexpr (kIsLong<S>) {  // nanosecond times have more digits than float64
    return T((double(value & ~S(2047)) - centre + double(value & 2047)) * scale);
  } else {
    using Wide = decltype(T() + Exact<S>());
    return T((Wide(value) - Wide(centre)) * Wide(scale));
  }
}

// A contiguous float32 or float64 array.
struct Floats {
  void* data = nullptr;
  bool wide = false;

  RBFCS_HD double get(int64_t index) const {
    return wide ? static_cast<double*>(data)[index] : static_cast<float*>(data)[index];
  }

  RBFCS_HD void set(int64_t index, double value) const {
    if (wide) {
      static_cast<double*>(data)[index] = value;
    } else {
      static_cast<float*>(data)[index] = float(value);
    }
  }
};

}  // namespace rbfcs
