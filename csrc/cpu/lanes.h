// How the passes over pairs run on the CPU: each lane of a vector holds one query.
#pragma once

#include "backend.h"
#include "cpu/simd.h"

// A function whose loop needs every register, which it is sure to get only if it isn't inlined.
#define RBFCS_APART __attribute__((noinline))

namespace rbfcs {

template <class T>
using Lanes = Vector<T>;

// A panel of queries is two strips, and meets this many rows at a time in registers.
template <class T>
constexpr int kStrip = kLanes<T>;
constexpr int kPairRows = 6, kDifferenceRows = 3, kTilesTogether = 8;
constexpr int64_t kPairValues = 1 << 20;  // in each buffer

// body(item, first lane), for items of about `work` operations on each lane.
template <class Body>
void for_lanes(const Context& context, int64_t count, int64_t work, Body body) {
  for_rows(context, count, work / 4, [=](Team, int64_t item) { body(item, 0); });
}

template <class T, class Value>
RBFCS_HD Vector<T> lanes_of(Value value) {
  Vector<T> lanes;
  RBFCS_UNROLL
  for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = value(lane);
  return lanes;
}

// use(j, the placed column j of x's rows row(lane)), for each column. Those rows ascend, but
// the last may be repeated.
template <class T, class Row, class Use>
RBFCS_HD void each_column(const Pairs& pairs, const Matrix& x, Row row, Use use) {
  constexpr int kRun = 64;
  const double scale = pairs.scale;
  const int64_t top = row(0), bottom = row(kLanes<T> - 1);
  const bool in_a_run = bottom - top == kLanes<T> - 1 && row(kLanes<T> - 2) < bottom;
  if (in_a_run && x.row_stride == 1) {  // as in a data frame, or a single column
    return x.visit([&](auto* data) {
      for (int j = 0; j < x.cols; ++j) {
        const auto* values = data + top + j * x.col_stride;
        const double centre = pairs.centre[j];
        T own[kLanes<T>];
        Team{}.each(0, kLanes<T>, [&](int l) { own[l] = centred<T>(values[l], centre, scale); });
        use(j, load<Vector<T>>(own));
      }
    });
  }
  int64_t starts[kLanes<T>];
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    starts[lane] = (in_a_run ? top + lane : row(lane)) * x.row_stride;
  }
  for (int first = 0; first < x.cols; first += kRun) {
    const int count = int(lesser<int64_t>(kRun, x.cols - first));
    // Whole pieces are converted along the rows and then transposed, and the rest one at a time.
    const int pieces = x.col_stride == 1 && count >= 8 ? count / kPiece<T> * kPiece<T> : 0;
    const double* centre = pairs.centre + first;
    T along[kLanes<T>][kRun];
    Vector<T> columns[kRun];
    x.visit([&](auto* data) {
      for (int lane = 0; lane < kLanes<T> && pieces; ++lane) {
        const auto* values = data + starts[lane] + first;
        Team{}.each(0, pieces,
                    [&](int j) { along[lane][j] = centred<T>(values[j], centre[j], scale); });
      }
      for (int j = pieces; j < count; ++j) {
        const auto* values = data + (first + j) * x.col_stride;
        columns[j] = lanes_of<T>(
            [&](int lane) { return centred<T>(values[starts[lane]], centre[j], scale); });
      }
    });
    for (int j = 0; j < pieces; j += kPiece<T>) {
      Vector<T> some[kPiece<T>];
      load_columns<T>([&](int lane) { return along[lane] + j; }, some);
      for (int i = 0; i < kPiece<T>; ++i) use(first + j + i, some[i]);
    }
    for (int j = pieces; j < count; ++j) use(first + j, columns[j]);
  }
}

template <class Mask>
RBFCS_HD bool any_lane(Mask mask) {
#if RBFCS_VECTOR_BYTES == 32 && defined(__AVX__)
  return _mm256_movemask_ps(__m256(mask));
#else
  const auto words = Vector<uint64_t>(mask);
  uint64_t any = 0;
  for (int l = 0; l < kLanes<uint64_t>; ++l) any |= words[l];
  return any;
#endif
}

// Every step is taken for all the vectors before the next, since the compiler won't overlap their
// long chains itself.
template <class T, int N>
RBFCS_HD void halve_together(Vector<T> (&x)[N], T rate) {
  using V = Vector<T>;
  constexpr bool kWide = sizeof(T) == 8;
  using Bits = Vector<std::conditional_t<kWide, uint64_t, uint32_t>>;
  constexpr T kRounder = kWide ? 0x1.8p52 : 0x1.8p23, kUnit = kWide ? 0.6931471805599453 : 1;
  // For 2^f on [-1/2, 1/2], the least largest relative error, 9e-8. For e^f, Taylor's series.
  constexpr double kMinimax[] = {0.0013264727, 0.009671513, 0.055507336, 0.24022242, 0.693147, 1};
  constexpr double kTaylor[] = {1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320,
                                1. / 5040,     1. / 720,     1. / 120,    1. / 24,
                                1. / 6,        1. / 2,       1,           1};
  const V most = -kLeastExponent<T> / rate - V{};
  V rounded[N], sum[N];
  RBFCS_UNROLL
  for (int i = 0; i < N; ++i) {
    x[i] = lesser(most, x[i]);
    rounded[i] = kRounder - x[i] * rate;
    x[i] = ((kRounder - rounded[i]) - x[i] * rate) * kUnit;
    sum[i] = T(kWide ? kTaylor[0] : kMinimax[0]) - V{};
  }
  RBFCS_UNROLL
  for (int k = 1; k < (kWide ? 12 : 6); ++k) {
    RBFCS_UNROLL
    for (int i = 0; i < N; ++i) sum[i] = sum[i] * x[i] + T((kWide ? kTaylor : kMinimax)[k]);
  }
  RBFCS_UNROLL
  for (int i = 0; i < N; ++i) x[i] = V(Bits(sum[i]) + (Bits(rounded[i]) << (kWide ? 52 : 23)));
}

// Each x becomes 2^(-rate x), or 2^kLeastExponent if that is more or x is NaN.
template <class T>
RBFCS_APART void halve(Vector<T> (*tiles)[2][kPairRows], int count, T rate) {
  Vector<T>* all = reinterpret_cast<Vector<T>*>(tiles);
#pragma GCC unroll 1  // more at once would spill registers inside the chains
  for (int first = 0; first < count * 2 * kPairRows; first += 4) {
    Vector<T> some[4] = {all[first], all[first + 1], all[first + 2], all[first + 3]};
    halve_together(some, rate);
    RBFCS_UNROLL
    for (int i = 0; i < 4; ++i) all[first + i] = some[i];
  }
}

}  // namespace rbfcs
