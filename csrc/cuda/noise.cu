// Moments of each column's rounding error, for the rank rule.
#include "core/partials.h"
#include "core/rounding.h"

namespace rbfcs {

constexpr int kNoiseRows = 512;

// Teams take a row each to find its weight, and then a column each.
__device__ void add_noise(const Chunk& chunk, Model model, int64_t begin, int rows, double* sums) {
  __shared__ double weights[kNoiseRows];
  const Header& header = model.header();
  const int d = model.d;
  const auto value = [&](int i, int j) {
    return chunk.x.at(chunk.row(begin + i) - chunk.first, j);
  };
  const auto offset = [&](double v, int j) { return (v - model.centre()[j]) * header.scale; };

  const RowTeam across(RowTeam::lanes_for(d));
  for (int i = threadIdx.x / across.size; i < rows; i += kThreads / across.size) {
    const double square = across.sum(0, d, [&](int j) {
      const double p = offset(value(i, j), j);
      return p * p;
    });
    const double weight = chunk.weight(chunk.row(begin + i)) * header.unit;
    if (across.leads()) weights[i] = weight / (1 + header.taper * square);
  }
  __syncthreads();

  const RowTeam down(RowTeam::lanes_for(2 * kThreads / d));
  for (int j = threadIdx.x / down.size; j < d; j += kThreads / down.size) {
    double moments[kMoments] = {};
    down.in_turn(0, rows, [&](int i) {
      const double v = value(i, j);
      add_moments(moments, weights[i], v, offset(v, j), model.roundoff()[j], header.scale);
    });
#pragma unroll
    for (int m = 0; m < kMoments; ++m) {
      const double total = down.sum(moments[m]);
      if (down.leads()) sums[m * d + j] += total;
    }
  }
  __syncthreads();
}

void noise_pass(const Context& context, const Chunk& chunk, Model model) {
  const Tasks tasks = gpu_tasks(chunk, 64, model.noise_size());
  const Partials partials(context, tasks, model.noise_size());
  double* const records = partials.get();
  launch<kThreads>(context, tasks.count, [=] __device__(int64_t task) {
    const int64_t group = tasks.group(chunk, task);
    const Range range = tasks.positions(chunk, group, task);
    for (int64_t begin = range.begin; begin < range.end; begin += kNoiseRows) {
      const int rows = int(lesser<int64_t>(+kNoiseRows, range.end - begin));
      add_noise(chunk, model[group], begin, rows, records + task * model.noise_size());
    }
  });
  combine(context, chunk, tasks, partials, 0, model.noises);
}

}  // namespace rbfcs
