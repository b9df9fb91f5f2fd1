// Reads rows of any type and layout into a tile that has one row in each vector lane.
#pragma once

#include "cpu/simd.h"

#include "backend.h"

namespace rbfcs {

// Kernels take three vectors of rows at a time. Column j of a tile starts at j * kTileRows.
template <class T>
constexpr int kStripRows = 3 * kLanes<T>;
template <class T>
constexpr int kTileRows = 96 * 4 / sizeof(T);

// Asks for the next tile's memory a few lines at a time, so that it arrives during this tile's
// arithmetic. The hardware's own prefetcher rests while nothing is being read.
struct Prefetcher {
  const char *next = nullptr, *end = nullptr;

  RBFCS_HD void advance(int lines) {
    if (next >= end) return;
    for (int line = 0; line < lines; ++line, next += 64) __builtin_prefetch(next, 0, 2);
  }
};

template <class T>
class TileReader {
  static constexpr int kRows = kTileRows<T>;

 public:
  // Without a centre, values are read as they are.
  TileReader(const Context& context, const Chunk& chunk, const double* centre, double scale)
      : chunk_(chunk),
        centre_(centre),
        scale_(scale),
        staging_(context, kRows * chunk.x.cols + 4) {}

  // Reads `count` positions, and repeats the last up to a whole strip, with weight 0.
  void read(int64_t begin, int count, double unit, T* tile, T* weights) const {
    const int padded = int(round_up(count, kStripRows<T>));
    chunk_.x.visit([&](auto* data) { read_values(data, begin, count, padded, tile); });
    if (const Matrix& w = chunk_.weights; !w.data) {
      std::fill_n(weights, count, T(unit));
    } else {
      w.visit([&](auto* data) {
        if (!chunk_.order && w.row_stride == 1) {
          for (int i = 0; i < count; ++i) weights[i] = T(double(data[begin + i]) * unit);
          return;
        }
        for (int i = 0; i < count; ++i) {
          weights[i] = T(double(data[chunk_.row(begin + i) * w.row_stride]) * unit);
        }
      });
    }
    std::fill(weights + count, weights + padded, T(0));
  }

  // For the tile that starts at this position, if its rows follow one another in memory.
  Prefetcher prefetcher(int64_t begin) const {
    const Matrix& x = chunk_.x;
    const int64_t row = begin - chunk_.first;
    Prefetcher ahead;
    if (chunk_.order || x.row_stride != x.cols || row + kRows > x.rows) return ahead;
    x.visit([&](auto* data) {
      ahead.next = reinterpret_cast<const char*>(data + row * x.cols);
      ahead.end = reinterpret_cast<const char*>(data + (row + kRows) * x.cols);
    });
    return ahead;
  }

 private:
  double centre(int j) const { return centre_ ? centre_[j] : 0; }

  template <class S>
  void read_values(const S* data, int64_t begin, int count, int padded, T* tile) const {
    using E = Exact<S>;
    const Matrix x = chunk_.x;
    const int d = int(x.cols);
    const int64_t* order = chunk_.order;
    const int64_t start = begin - chunk_.first;
    padded = int(round_up(padded, kLanes<E>));  // the transpose works in whole vectors of E
    if (x.row_stride == 1 && !order) {          // column-major, as data frames are
      for (int j = 0; j < d; ++j) {
        const S* column = data + start + j * x.col_stride;
        const double c = centre(j), scale = scale_;
        T* out = tile + j * kRows;
        for (int i = 0; i < count; ++i) out[i] = centred<T>(column[i], c, scale);
        std::fill(out + count, out + padded, out[count - 1]);
      }
      return;
    }

    const auto stored = [&](int i) {
      return data + (order ? order[begin + i] - chunk_.first : start + i) * x.row_stride;
    };
    if (order && begin + 2 * count <= chunk_.count) {
      for (int i = count; i < 2 * count; ++i) __builtin_prefetch(stored(i));
    }
    if constexpr (kIsLong<S>) {
      for (int i = 0; i < padded; ++i) {
        const S* row = stored(lesser(i, count - 1));
        for (int j = 0; j < d; ++j)
          tile[j * kRows + i] = centred<T>(row[j * x.col_stride], centre(j), scale_);
      }
      return;
    }
    if (std::is_same_v<S, E> && x.col_stride == 1) {
      const auto in_place = [&](int i) { return reinterpret_cast<const E*>(stored(i)); };
      // A piece is longer than a very short row, and then reads into the rows that follow.
      const bool fits = d >= kPiece<E>;
      const bool can_overrun = x.row_stride == d && start + count + kPiece<E> <= x.rows;
      if (!order && count == padded && (fits || can_overrun)) {
        return transpose_strided(in_place(0), x.row_stride, padded, tile);
      }
      if (fits) {
        const E* rows[kRows];
        for (int i = 0; i < padded; ++i) rows[i] = in_place(lesser(i, count - 1));
        return transpose<E>([&](int i) { return rows[i]; }, padded, tile);
      }
    }

    E* staged = reinterpret_cast<E*>(staging_.get());
    if (!order && x.col_stride == 1 && x.row_stride == d) {
      const S* flat = stored(0);
      for (int e = 0; e < count * d; ++e) staged[e] = E(flat[e]);
    } else {
      for (int i = 0; i < count; ++i) {
        const S* row = stored(i);
        for (int j = 0; j < d; ++j) staged[i * d + j] = E(row[j * x.col_stride]);
      }
    }
    for (int i = count; i < padded; ++i) std::copy_n(staged + (count - 1) * d, d, staged + i * d);
    std::fill_n(staged + padded * d, kPiece<E>, E(0));
    transpose_strided(staged, d, padded, tile);
  }

  template <class E>
  void transpose_strided(const E* first, int64_t stride, int padded, T* tile) const {
    transpose<E>([=](int i) { return first + i * stride; }, padded, tile);
  }

  // The last piece overlaps the one before rather than run past the row.
  template <class E, class Row>
  RBFCS_HD void transpose(Row row, int padded, T* tile) const {
    using Wide = decltype(T() + E());
    constexpr int k = kPiece<E>, lanes = kLanes<E>;
    const int d = int(chunk_.x.cols);
    const Wide scale = Wide(scale_);
    for (int next = 0; next < d; next += k) {
      const int first = greater(lesser(next, d - k), 0);
      Wide c[k];
      for (int j = 0; j < k; ++j) c[j] = first + j < d ? Wide(centre(first + j)) : 0;
      for (int i = 0; i < padded; i += lanes) {
        Vector<E> columns[k];
        load_columns<E>([&](int l) { return row(i + l) + first; }, columns);
#pragma GCC unroll 4
        for (int j = 0; j < k; ++j) {
          if (j >= d) break;
          T* out = tile + (first + j) * kRows + i;
          if constexpr (sizeof(E) < sizeof(T)) {  // GCC widens a loop better than a vector
            E narrow[lanes];
            store(narrow, columns[j]);
            Team().each(0, lanes, [&](int l) { out[l] = (narrow[l] - c[j]) * scale; });
          } else {
            store(out, __builtin_convertvector((columns[j] - c[j]) * scale,
                                               Vector<T, lanes * sizeof(T)>));
          }
        }
      }
    }
  }

  const Chunk& chunk_;
  const double* centre_;
  double scale_;
  Scratch<double> staging_;
};

// Tasks long enough to be worth a thread, and few enough that their records stay small.
inline Tasks cpu_tasks(const Chunk& chunk, int64_t work_per_row, int64_t record_size) {
  const int64_t worth_a_record = lesser(chunk.count / 12, record_size / 8);
  return Tasks(chunk, greater(greater<int64_t>(384, (1 << 19) / work_per_row), worth_a_record),
               lesser<int64_t>(512, greater<int64_t>(32, (1 << 19) / record_size)));
}

}  // namespace rbfcs
