// How the passes over pairs run on a GPU: each thread of a warp holds its own queries, and all read
// the same rows, which the cache broadcasts.
#pragma once

#include "backend.h"

#define RBFCS_APART RBFCS_HD

namespace rbfcs {

template <class T>
using Lanes = T;

// A panel of queries is two strips, and meets this many rows at a time in registers.
template <class T>
constexpr int kStrip = 32;
constexpr int kPairRows = 12, kDifferenceRows = 12, kTilesTogether = 1;
constexpr int64_t kPairValues = 1 << 24;  // in each buffer

// body(item, first lane), for items of about `work` operations on each lane.
template <class Body>
void for_lanes(const Context& context, int64_t count, int64_t, Body body) {
  for_each(context, 32 * count, [=] __device__(int64_t i) { body(i / 32, int(i % 32)); });
}

template <class T, class Value>
RBFCS_HD T lanes_of(Value value) {
  return value(0);
}

// use(j, the placed column j of x's row row(0)), for each column.
template <class T, class Row, class Use>
__device__ __forceinline__ void each_column(const Pairs& pairs, const Matrix& x, Row row, Use use) {
  x.visit([&](auto* data) {
    const auto* values = data + row(0) * x.row_stride;
    for (int j = 0; j < x.cols; ++j) {
      use(j, centred<T>(values[j * x.col_stride], pairs.centre[j], pairs.scale));
    }
  });
}

RBFCS_HD double lane_max(double own) { return own; }
RBFCS_HD bool any_lane(bool own) { return own; }

// Each x becomes 2^(-rate x), or 2^kLeastExponent if that is more or x is NaN.
template <class T>
RBFCS_HD void halve(T (&tiles)[1][2][kPairRows], int, T rate) {
  RBFCS_UNROLL
  for (int i = 0; i < 2 * kPairRows; ++i) {
    T& x = tiles[0][i % 2][i / 2];
    const T exponent = greater(kLeastExponent<T>, -rate * x);
    x = sizeof(T) == 4 ? exp2f(float(exponent)) : T(exp2(double(exponent)));
  }
}

}  // namespace rbfcs
