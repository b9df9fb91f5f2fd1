// The two products of the fused pass, on tiles, blocked to stay in 16 vector registers.
#pragma once

#include "cpu/tile.h"

namespace rbfcs {

// Calls body(size as a constant) for a size from 1 to Most.
template <int Most, class Body>
RBFCS_HD void with_size(int size, Body body) {
  if (size == Most) return body(std::integral_constant<int, Most>());
  if constexpr (Most > 1) with_size<Most - 1>(size, body);
}

// Outputs [first, first + Count) of y = F a for one strip. The terms on F's diagonal block are
// unrolled, so no product with a zero is made.
template <int Count, class T>
RBFCS_HD void whiten_outputs(const T* factor, int width, int first, const T* a, T* y, T* norms) {
  using V = Vector<T>;
  constexpr int kRows = kTileRows<T>, lanes = kLanes<T>;
  V sums[Count][3];
#pragma GCC unroll 4
  for (int k = 0; k < Count; ++k) {
    sums[k][0] = sums[k][1] = sums[k][2] = factor[first + k] - V{};  // a's first entry is 1
  }
  const auto add_term = [&](int j, int from) __attribute__((always_inline)) {
    V column[3];
    for (int v = 0; v < 3; ++v) column[v] = load<V>(a + j * kRows + v * lanes);
#pragma GCC unroll 4
    for (int k = 0; k < Count; ++k) {
      if (k < from) continue;
      for (int v = 0; v < 3; ++v) sums[k][v] += factor[j * width + first + k] * column[v];
    }
  };
  for (int j = 1; j < first; ++j) add_term(j, 0);
#pragma GCC unroll 4
  for (int j = 0; j < Count; ++j) {
    if (first + j > 0) add_term(first + j, j);
  }
  V norm[3] = {};
  for (int v = 0; v < 3 && first > 0; ++v) norm[v] = load<V>(norms + v * lanes);
#pragma GCC unroll 4
  for (int k = 0; k < Count; ++k) {
    for (int v = 0; v < 3; ++v) {
      store(y + (first + k) * kRows + v * lanes, sums[k][v]);
      norm[v] += sums[k][v] * sums[k][v];
    }
  }
  for (int v = 0; v < 3; ++v) store(norms + v * lanes, norm[v]);
}

// `factor` is F transposed. `norms` receives each row's |y|.
template <class T>
void whiten_tile(const T* factor, int width, int rows, const T* a, T* y, T* norms,
                 Prefetcher& ahead) {
  const int head = (width - 1) % 4 + 1;
  for (int i = 0; i < rows; i += kStripRows<T>) {
    with_size<4>(head, [&](auto count) {
      whiten_outputs<count>(factor, width, 0, a + i, y + i, norms + i);
    });
    for (int first = head; first < width; first += 4) {
      ahead.advance(4);
      whiten_outputs<4>(factor, width, first, a + i, y + i, norms + i);
    }
    for (int at = i; at < i + kStripRows<T>; at += kLanes<T>) {
      store(norms + at, root(load<Vector<T>>(norms + at)));
    }
  }
}

// Sums of left[k] * right[j] over a tile's rows for k <= j, kept apart by lane.
template <class T>
class LaneGram {
  using V = Vector<T>;

 public:
  LaneGram(const Context& context, int width) : width_(width), sums_(context, size() * kLanes<T>) {}

  void add(int rows, const T* left, const T* right, Prefetcher& ahead) {
    if (tiles_++ == 0) std::fill_n(sums_.get(), size() * kLanes<T>, T(0));
    V* sums = reinterpret_cast<V*>(sums_.get());
    for_blocks([&](auto height, auto length, auto triangle, int k, int j) {
      ahead.advance(4);
      add_block<height, length, triangle>(rows, left + k * kRows, right + j * kRows, sums);
    });
  }

  // float32 lanes are emptied into float64 before they grow long enough to lose digits.
  bool is_full() const { return tiles_ == 64; }

  void empty_into(double* gram) {
    if (tiles_ == 0) return;
    const V* sums = reinterpret_cast<V*>(sums_.get());
    for_blocks([&](int height, int length, bool triangle, int k, int j) {
      for (int r = 0; r < height; ++r) {
        for (int c = triangle ? r : 0; c < length; ++c) {
          gram[(k + r) * width_ + j + c] += lane_sum(*sums++);
        }
      }
    });
    tiles_ = 0;
  }

 private:
  static constexpr int kRows = kTileRows<T>;

  int size() const { return width_ * (width_ + 1) / 2; }

  // Covers the upper triangle exactly: bands of three rows, each a triangle and then rectangles.
  template <class Body>
  RBFCS_HD void for_blocks(Body body) const {
    constexpr std::integral_constant<int, 3> three;
    for (int k = 0; k < width_; k += 3) {
      with_size<3>(lesser(3, width_ - k),
                   [&](auto size) { body(size, size, std::true_type(), k, k); });
      for (int j = k + 3; j < width_; j += 4) {
        with_size<4>(lesser(4, width_ - j),
                     [&](auto size) { body(three, size, std::false_type(), k, j); });
      }
    }
  }

  template <int Height, int Length, bool Triangle>
  RBFCS_HD static void add_block(int rows, const T* left, const T* right, V*& sums) {
    V block[Height][Length] = {};
    for (int i = 0; i < rows; i += kLanes<T>) {
      V l[Height];
      for (int r = 0; r < Height; ++r) l[r] = load<V>(left + r * kRows + i);
#pragma GCC unroll 4
      for (int c = 0; c < Length; ++c) {
        V other = load<V>(right + c * kRows + i);
        keep_in_register(other);
#pragma GCC unroll 4
        for (int r = 0; r < Height; ++r) {
          if (!Triangle || r <= c) block[r][c] += l[r] * other;
        }
      }
    }
#pragma GCC unroll 4
    for (int r = 0; r < Height; ++r) {
#pragma GCC unroll 4
      for (int c = 0; c < Length; ++c) {
        if (!Triangle || r <= c) *sums++ += block[r][c];
      }
    }
  }

  int width_, tiles_ = 0;
  Scratch<T> sums_;
};

}  // namespace rbfcs
