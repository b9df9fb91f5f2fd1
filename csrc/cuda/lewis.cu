// The fused Lewis pass. Each thread lifts, whitens and reweights one row of a tile in registers.
#include "core/partials.h"
#include "core/row_rule.h"
#include "cuda/tile.h"

namespace rbfcs {

constexpr int kFusedWidth = 36;

template <class T, int W>
struct alignas(16) Whitener {
  T factor[W][W], gain[W];

  __device__ void read(Model model) {
    const int width = model.width();
    Team().each(0, W * W, [&](int e) {
      const int k = e / W, j = e % W;
      factor[k][j] = k < width && j <= k ? T(model.whitener(k, j)) : 0;
      if (k == 0) gain[j] = j < width ? T(model.gain()[j]) : 0;
    });
  }
};

// Turns p into y in place, and returns the coefficient of y y^T.
template <class T, int W>
__device__ __forceinline__ T update_row(const LewisPass& pass, const RowRule<T>& rule, double unit,
                                        const Whitener<T, W>& whitener, int64_t position,
                                        T (&stored)[W], RowTotals<T>& totals) {
  const int d = pass.model.d;
  const int64_t row = pass.chunk.row(position);
  const T weight = T(pass.chunk.weight(row) * unit);
  T state = rule.reads_state() ? static_cast<T*>(pass.state)[position] : 0;

  T a[W], square = 0, terms = 0, norm = 0;
#pragma unroll
  for (int j = 0; j < W; ++j) a[j] = stored[j];
#pragma unroll
  for (int j = 1; j < W; ++j) {
    a[j] = j <= d ? a[j] : j == d + 1 ? square : 0;
    if (j <= d) square += a[j] * a[j];
  }
  a[0] = 1;
  if (rule.mode != Mode::gram) {
#pragma unroll
    for (int k = W - 1; k >= 0; --k) {
      if (k > d + 1) continue;
      terms += whitener.gain[k] * a[k] * a[k];
      T y = 0;
#pragma unroll
      for (int j = 0; j <= k; ++j) y += whitener.factor[k][j] * a[j];
      a[k] = y;
      norm += y * y;
    }
  }
#pragma unroll
  for (int j = 0; j < W; ++j) stored[j] = a[j];

  if (pass.spanning()) return rule.spanning(weight, square, totals);
  T score;
  const T coefficient = rule.lewis(weight, square, root(norm), terms, state, score, totals);
  static_cast<T*>(pass.state)[position] = state;
  pass.scores.set(row, score);
  return coefficient;
}

template <class T, int W>
__device__ __forceinline__ void fused_task(const LewisPass& pass, Model model, Range range,
                                           double* sums) {
  __shared__ Tile<T, W> tile;
  __shared__ Whitener<T, W> whitener;
  whitener.read(model);
  const RowRule<T> rule(model.header());
  const double unit = model.header().unit;
  const int thread = threadIdx.x;
  BlockGram<T, W> gram;
  RowTotals<T> totals;
  double mass = 0;
  for (int64_t begin = range.begin; begin < range.end; begin += kTileRows) {
    const int count = int(lesser<int64_t>(+kTileRows, range.end - begin));
    tile.read(pass.chunk, model, begin, count);
    __syncthreads();
    T coefficient = 0;
    if (thread < count) {
      totals.mass = 0;
      coefficient =
          update_row(pass, rule, unit, whitener, begin + thread, tile.rows[thread], totals);
      mass += totals.mass;
    }
    tile.coefficients[thread] = coefficient;
    if (__syncthreads_or(coefficient != 0)) {
      gram.add(tile, count);
      __syncthreads();
    }
  }
  gram.store(reinterpret_cast<double*>(tile.rows), sums + kTotals, model.width());
  store_totals(Team(), totals, mass, sums);
}

template <class T, int W>
void launch_fused(const Context& context, const LewisPass& pass, const Tasks& tasks,
                  double* records) {
  if constexpr (W < kFusedWidth) {
    if (pass.model.width() > W) return launch_fused<T, W + 8>(context, pass, tasks, records);
  }
  launch<kTileRows>(context, tasks.count, [=] __device__(int64_t task) {
    const int64_t group = tasks.group(pass.chunk, task);
    const Model model = pass.model[group];
    const Range range = tasks.positions(pass.chunk, group, task);
    if (range.size() == 0 || !takes_part(model.header().mode, pass.spanning())) return;
    fused_task<T, W>(pass, model, range, records + task * model.sums_size());
  });
}

int fused_width() { return kFusedWidth; }

void fused_pass(const Context& context, const LewisPass& pass) {
  const Tasks tasks = gpu_tasks(pass.chunk, 4 * kTileRows, pass.model.sums_size());
  const Partials partials(context, tasks, pass.model.sums_size());
  (pass.precise ? launch_fused<double, 4> : launch_fused<float, 4>)(context, pass, tasks,
                                                                    partials.get());
  combine(context, pass.chunk, tasks, partials, kPeaks, pass.model.sums);
}

}  // namespace rbfcs
