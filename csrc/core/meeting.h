// Squared distances between a panel of queries and a tile of rows, in registers.
#pragma once

#include "core/row_rule.h"
#include "lanes.h"

namespace rbfcs {

template <class T>
constexpr int kPanel = 2 * kStrip<T>;

// One number for each row of a tile.
template <class T>
struct alignas(kPairRows % 4 ? sizeof(T) : 16) Across {
  T row[kPairRows];
};

// Where things are among a packed point's numbers. Coordinates are stored as placed, and again
// relative to a pivot among the rows; a row's are then multiplied by -2.
struct Packing {
  enum { kNorm, kOffset, kPlaced };  // the squared distance from the pivot; Pairs::offsets
  int d, value_count;

  RBFCS_HD int pivoted() const { return kPlaced + d; }
  RBFCS_HD int values() const { return kPlaced + 2 * d; }
  RBFCS_HD int size() const { return values() + value_count; }
};

// What one item of work sees: a panel of queries from this thread's lane on, and a slab of rows.
template <class T>
struct Meeting {
  using V = Lanes<T>;
  using Squares = V[2][kPairRows];

  Packing packing;
  const T* queries;
  const Across<T>* tiles;
  int rows;                 // the rest of the last tile is infinitely far, with values of 0
  int64_t query, position;  // of the first lane, and of the first row
  T* record;                // the job's own: record_size x kPanel

  RBFCS_HD int tile_count() const { return (rows + kPairRows - 1) / kPairRows; }
  RBFCS_HD const Across<T>* tile(int index) const { return tiles + index * packing.size(); }
  RBFCS_HD const Across<T>* values(int index) const { return tile(index) + packing.values(); }
  RBFCS_HD V strip(int entry, int half) const {
    return load<V>(queries + (2 * entry + half) * kStrip<T>);
  }

  // Accurate relative to each distance, at two operations for each column.
  RBFCS_HD void by_differences(const Across<T>* own, Squares& out) const {
    RBFCS_UNROLL
    for (int first = 0; first < kPairRows; first += kDifferenceRows) {
      V sums[2][kDifferenceRows];
      RBFCS_UNROLL
      for (int r = 0; r < kDifferenceRows; ++r) {
        sums[0][r] = sums[1][r] = own[Packing::kOffset].row[first + r] - V{};
      }
      for (int j = Packing::kPlaced; j < packing.pivoted(); ++j) {
        const V left = strip(j, 0), right = strip(j, 1);
        RBFCS_UNROLL
        for (int r = 0; r < kDifferenceRows; ++r) {
          const V a = left - own[j].row[first + r], b = right - own[j].row[first + r];
          sums[0][r] += a * a;
          sums[1][r] += b * b;
        }
      }
      RBFCS_UNROLL
      for (int r = 0; r < kDifferenceRows; ++r) {
        out[0][first + r] = sums[0][r];
        out[1][first + r] = sums[1][r];
      }
    }
  }

  // |p|^2 + |q|^2 - 2 p.q, at one operation for each column. Its error is up to product_error()
  // times |p|^2 + |q|^2, so it cancels for near pairs far from the pivot.
  RBFCS_APART void by_products(const Across<T>* own, Squares& __restrict__ out) const {
    V sums[2][kPairRows] = {};
    int j = packing.pivoted();
    do {
      const V left = strip(j, 0), right = strip(j, 1);
      RBFCS_UNROLL
      for (int r = 0; r < kPairRows; ++r) {
        sums[0][r] += left * own[j].row[r];
        sums[1][r] += right * own[j].row[r];
      }
    } while (++j < packing.values());
    RBFCS_UNROLL
    for (int half = 0; half < 2; ++half) {
      RBFCS_UNROLL
      for (int r = 0; r < kPairRows; ++r) {
        out[half][r] = sums[half][r] + own[Packing::kNorm].row[r] + strip(Packing::kNorm, half);
      }
    }
  }

  RBFCS_HD void squares(int index, bool products, Squares& out) const {
    products ? by_products(tile(index), out) : by_differences(tile(index), out);
  }

  // Several standard deviations of the roundings.
  RBFCS_HD T product_error() const { return T(kRoundoff<T> * (2 + root(double(packing.d)))); }

  RBFCS_HD T largest_query_norm() const {
    return T(lane_max(greater(strip(Packing::kNorm, 0), strip(Packing::kNorm, 1))));
  }

  RBFCS_HD static T largest_norm(const Across<T>* own) {
    T most = own[Packing::kNorm].row[0];
    RBFCS_UNROLL
    for (int r = 1; r < kPairRows; ++r) most = greater(most, own[Packing::kNorm].row[r]);
    return most;
  }
};

}  // namespace rbfcs
