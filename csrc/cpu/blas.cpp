// Matrix products as fixed tiles on the pool, each one call to SciPy's single-threaded BLAS.
//
// BLAS is column-major, so it sees the transpose of every block.
#include "backend.h"

namespace rbfcs {
namespace {

template <class T>
struct Routines {
  void (*gemm)(const char*, const char*, const int*, const int*, const int*, const T*, const T*,
               const int*, const T*, const int*, const T*, T*, const int*);
  void (*syrk)(const char*, const char*, const int*, const int*, const T*, const T*, const int*,
               const T*, T*, const int*);
  void (*trmm)(const char*, const char*, const char*, const char*, const int*, const int*, const T*,
               const T*, const int*, T*, const int*);

  void load(const std::string& prefix, const std::function<void*(const std::string&)>& find) {
    gemm = reinterpret_cast<decltype(gemm)>(find(prefix + "gemm"));
    syrk = reinterpret_cast<decltype(syrk)>(find(prefix + "syrk"));
    trmm = reinterpret_cast<decltype(trmm)>(find(prefix + "trmm"));
  }
};

template <class T>
Routines<T> blas;

template <class T>
void gemm(T alpha, Block<T> a, Block<T> b, T beta, Block<T> c) {
  blas<T>.gemm(b.flipped ? "T" : "N", a.flipped ? "T" : "N", &c.cols, &c.rows, &a.cols, &alpha,
               b.data, &b.stride, a.data, &a.stride, &beta, c.data, &c.stride);
}

// Nearly equal parts of at most about `most`, which start at multiples of BLAS's register blocks.
struct Cuts {
  int total, each, count;

  Cuts(int total, int most)
      : total(total),
        each(int(round_up(divide_up(total, divide_up(total, most)), 16))),
        count(int(divide_up(total, each))) {}

  int begin(int64_t part) const { return int(part) * each; }
  int size(int64_t part) const { return lesser(each, total - begin(part)); }
};

// out = alpha (columns i of rows)^T (columns j) + beta out; on the diagonal, its upper triangle.
template <class T>
void gram_tile(T alpha, Block<T> rows, const Cuts& cuts, int i, int j, T beta, Block<T> out) {
  const Block<T> left = rows.part(0, rows.rows, cuts.begin(i), cuts.size(i));
  if (i == j) {
    blas<T>.syrk("L", "N", &left.cols, &left.rows, &alpha, left.data, &left.stride, &beta, out.data,
                 &out.stride);
  } else {
    gemm(alpha, left.transposed(), rows.part(0, rows.rows, cuts.begin(j), cuts.size(j)), beta, out);
  }
}

}  // namespace

void load_blas(const std::function<void*(const std::string&)>& find) {
  blas<float>.load("s", find);
  blas<double>.load("d", find);
}

template <class T>
void multiply(const Context& context, T alpha, Block<T> a, Block<T> b, T beta, Block<T> c) {
  const Cuts down(c.rows, 512), across(c.cols, 512);
  run_tasks(context, down.count * across.count, [&](int64_t task) {
    const int64_t i = task / across.count, j = task % across.count;
    gemm(alpha, a.part(down.begin(i), down.size(i), 0, a.cols),
         b.part(0, b.rows, across.begin(j), across.size(j)), beta,
         c.part(down.begin(i), down.size(i), across.begin(j), across.size(j)));
  });
}

template <class T>
void whiten(const Context& context, Block<T> factor, Block<T> rows) {
  const Cuts cuts(rows.rows, lesser(512, rows.rows / 4 + 16));
  run_tasks(context, cuts.count, [&](int64_t task) {
    const int count = cuts.size(task);
    const T one = 1;
    blas<T>.trmm("L", "U", "T", "N", &rows.cols, &count, &one, factor.data, &factor.stride,
                 rows.row(cuts.begin(task)), &rows.stride);
  });
}

// Tasks are tiles of the triangle. Where those are few, the rows are cut into layers too.
template <class T>
void add_gram(const Context& context, int sign, Block<T> rows, Block<double> gram) {
  const Cuts cuts(rows.cols, 800);
  std::vector<std::pair<int, int>> tiles;  // the half-sized ones last, to even out the threads
  for (int gap = cuts.count - 1; gap >= 0; --gap) {
    for (int i = 0; i + gap < cuts.count; ++i) tiles.emplace_back(i, i + gap);
  }
  const int tile_count = int(tiles.size());
  const Cuts layers(rows.rows, greater(512, int(divide_up(rows.rows, divide_up(16, tile_count)))));
  const auto target = [&](int i, int j) {
    return gram.part(cuts.begin(i), cuts.size(i), cuts.begin(j), cuts.size(j));
  };
  if constexpr (std::is_same_v<T, double>) {
    if (layers.count == 1) {
      return run_tasks(context, tile_count, [&](int64_t tile) {
        const auto [i, j] = tiles[tile];
        gram_tile<T>(sign, rows, cuts, i, j, 1, target(i, j));
      });
    }
  }

  const int64_t area = int64_t(cuts.each) * cuts.each;
  const Scratch<T> scratch(context, area * tile_count * layers.count);
  const auto partial = [&](int64_t tile, int64_t layer) {
    return Block<T>{scratch.get() + (tile * layers.count + layer) * area,
                    cuts.size(tiles[tile].first), cuts.size(tiles[tile].second), cuts.each};
  };
  run_tasks(context, tile_count * layers.count, [&](int64_t task) {
    const int64_t tile = task / layers.count, layer = task % layers.count;
    gram_tile<T>(sign, rows.part(layers.begin(layer), layers.size(layer), 0, rows.cols), cuts,
                 tiles[tile].first, tiles[tile].second, 0, partial(tile, layer));
  });
  for_rows(context, tile_count * cuts.each, cuts.each * layers.count, [&](Team team, int64_t item) {
    const int64_t tile = item / cuts.each;
    const int r = int(item % cuts.each), i = tiles[tile].first, j = tiles[tile].second;
    if (r >= cuts.size(i)) return;
    double* out = target(i, j).row(r);
    for (int layer = 0; layer < layers.count; ++layer) {
      const T* in = partial(tile, layer).row(r);
      team.each(i == j ? r : 0, cuts.size(j), [&](int c) { out[c] += in[c]; });
    }
  });
}

RBFCS_INSTANTIATE_BLAS(float)
RBFCS_INSTANTIATE_BLAS(double)

}  // namespace rbfcs
