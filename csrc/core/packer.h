// Lays out queries as panels and rows as tiles, for their meetings.
#pragma once
#include "core/meeting.h"

namespace rbfcs {

// A row in each of this thread's lanes. Lanes past the end repeat the last row, with weight 0.
template <class T>
struct RowStrip {
  const Chunk& chunk;
  int64_t position, end;

  RBFCS_HD bool has(int lane) const { return position + lane < end; }
  RBFCS_HD int64_t row(int lane) const { return chunk.row(lesser(position + lane, end - 1)); }
  RBFCS_HD int64_t operator()(int lane) const { return row(lane) - chunk.first; }

  RBFCS_HD Lanes<T> weights(int column, double scale) const {
    const Matrix& w = chunk.weights;
    Lanes<T> found = T(scale) - Lanes<T>{};
    if (w.data) {
      w.visit([&](auto* data) {
        if (!chunk.order && w.row_stride == 1 &&
            has(kStrip<T> - 1)) {  // apart, so that it vectorises
          const auto* own = data + position + column * w.col_stride;
          found = lanes_of<T>([&](int lane) { return T(double(own[lane]) * scale); });
          return;
        }
        found = lanes_of<T>([&](int lane) {
          return T(double(data[row(lane) * w.row_stride + column * w.col_stride]) * scale);
        });
      });
    }
    const Lanes<T> lanes = lanes_of<T>([](int lane) { return T(lane); });
    return lanes < T(lesser<int64_t>(end - position, kStrip<T>)) ? found : Lanes<T>{};
  }
};

template <class T>
struct Packer {
  using V = Lanes<T>;
  Pairs pairs;
  Packing packing;
  T* pivot;
  int* overflow;

  // The mean of a few rows. It decides only how many tiles can be taken by products.
  void find_pivot(const Context& context, Range range) const {
    const Packer self = *this;
    const int64_t count = lesser<int64_t>(range.size(), 32), step = range.size() / count;
    for_each(context, packing.d, [=] RBFCS_DEVICE(int64_t j) {
      const Chunk& rows = self.pairs.rows;
      double sum = 0;
      for (int64_t i = 0; i < count; ++i)
        sum += rows.x.at(rows.row(range.begin + i * step) - rows.first, j);
      self.pivot[j] = T((sum / count - self.pairs.centre[j]) * self.pairs.scale);
    });
  }

  void pack_queries(const Context& context, int64_t begin, int64_t panels, T* out) const {
    const Packer self = *this;
    for_lanes(context, 2 * panels, 64 * packing.d, [=] RBFCS_DEVICE(int64_t strip, int lane) {
      self.pack_strip(
          begin + strip * kStrip<T> + lane,
          out + strip / 2 * self.packing.values() * kPanel<T> + strip % 2 * kStrip<T> + lane);
    });
  }

  // `out` has room for whole strips.
  void pack_rows(const Context& context, Range range, Across<T>* out) const {
    const Packer self = *this;
    const int64_t strips = divide_up(round_up(range.size(), kPairRows), kStrip<T>);
    for_lanes(context, strips, 64 * packing.d, [=] RBFCS_DEVICE(int64_t strip, int lane) {
      self.pack_row_strip(range, int(strip * kStrip<T> + lane), out);
    });
  }

  // put(entry, lanes) takes the coordinates. Returns the norms.
  template <class Row, class Put>
  RBFCS_DEVICE V pack_points(const Matrix& x, Row row, T factor, Put put) const {
    V norm{}, spoilt{};
    const int pivoted = packing.pivoted();
    const T* const middle = pivot;
    each_column<T>(pairs, x, row, [&](int j, V placed) {
      const V own = placed - middle[j];
      put(Packing::kPlaced + j, placed);
      put(pivoted + j, factor * own);
      norm += own * own;
      spoilt += placed - placed;
    });
    if (any_lane(spoilt != 0)) raise_flag(overflow);
    return lesser(T(HUGE_VAL) - V{}, norm);
  }

  RBFCS_DEVICE void pack_strip(int64_t first, T* out) const {
    const auto row = [&](int lane) {
      return pairs.query_row(lesser(first + lane, pairs.query_count - 1));
    };
    const auto put = [&](int entry, V lanes) { store(out + entry * kPanel<T>, lanes); };
    put(Packing::kNorm, pack_points(pairs.queries, row, 1, put));
  }

  RBFCS_DEVICE void pack_row_strip(Range range, int first, Across<T>* out) const {
    // Tiles and vectors both have an even size, so a vector's lanes are stored in twos.
    constexpr int kOwn = sizeof(V) / sizeof(T), kRun = kOwn > 1 ? 2 : 1;
    struct Run {
      T values[kRun];
    };
    T* places[kOwn / kRun];
    RBFCS_UNROLL
    for (int i = 0; i < kOwn / kRun; ++i) {
      const int at = first + i * kRun;
      places[i] = out[int64_t(at / kPairRows) * packing.size()].row + at % kPairRows;
    }
    const auto put = [&](int entry, V lanes) {
      using Runs = std::conditional_t<kRun == 1, T, Run>;
      T values[kOwn];
      store(values, lanes);
      RBFCS_UNROLL
      for (int i = 0; i < kOwn / kRun; ++i) {
        store(places[i] + entry * kPairRows, load<Runs>(values + i * kRun));
      }
    };
    const RowStrip<T> strip{pairs.rows, range.begin + first, range.end};
    const V offset = lanes_of<T>([&](int lane) {
      return T(!strip.has(lane) ? HUGE_VAL : pairs.offsets ? pairs.offsets[strip.row(lane)] : 0);
    });
    put(Packing::kOffset, offset);
    put(Packing::kNorm, pack_points(pairs.rows.x, strip, -2, put) + offset);
    V weights{};
    for (int c = 0; c < packing.value_count; ++c) {
      if (c == 0 || !pairs.moments) {
        put(packing.values() + c, weights = strip.weights(c, pairs.weight_scale));
      } else {
        const int at = (Packing::kPlaced + c - 1) * kPairRows;
        put(packing.values() + c,
            weights * lanes_of<T>([&](int lane) { return places[lane / kRun][at + lane % kRun]; }));
      }
    }
  }
};

}  // namespace rbfcs
