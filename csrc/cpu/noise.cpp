// Moments of each column's rounding error, for the rank rule.
#include "cpu/tile.h"

#include "core/partials.h"
#include "core/rounding.h"

namespace rbfcs {
namespace {

void add_range(const Context& context, const Chunk& chunk, Model model, Range range, double* sums) {
  using V = Vector<double>;
  constexpr int kRows = kTileRows<double>, lanes = kLanes<double>;
  const Header header = model.header();
  const TileReader<double> reader(context, chunk, nullptr, 1);
  const Scratch<double> scratch(context, int64_t(model.d) * kRows);
  double* const tile = scratch.get();
  alignas(64) double weights[kRows];

  for (int64_t begin = range.begin; begin < range.end; begin += kRows) {
    const int count = int(lesser<int64_t>(kRows, range.end - begin));
    reader.read(begin, count, header.unit, tile, weights);
    const auto entry = [&](int i, int j) { return load<V>(tile + j * kRows + i); };
    for (int i = 0; i < count; i += kStripRows<double>) {
      V square[3] = {};
      for (int j = 0; j < model.d; ++j) {
        for (int v = 0; v < 3; ++v) {
          const V p = (entry(i + v * lanes, j) - model.centre()[j]) * header.scale;
          square[v] += p * p;
        }
      }
      for (int v = 0; v < 3; ++v) {
        double* at = weights + i + v * lanes;
        store(at, load<V>(at) / (1 + header.taper * square[v]));
      }
    }
    for (int j = 0; j < model.d; ++j) {
      V moments[kMoments] = {};
      for (int i = 0; i < count; i += lanes) {
        const V value = entry(i, j), p = (value - model.centre()[j]) * header.scale;
        add_moments(moments, load<V>(weights + i), value, p, model.roundoff()[j], header.scale);
      }
      for (int m = 0; m < kMoments; ++m) sums[m * model.d + j] += lane_sum(moments[m]);
    }
  }
}

}  // namespace

void noise_pass(const Context& context, const Chunk& chunk, Model model) {
  const Tasks tasks = cpu_tasks(chunk, 32 * model.d, model.noise_size());
  const Partials partials(context, tasks, model.noise_size());
  run_tasks(context, tasks.count, [&](int64_t task) {
    const int64_t group = tasks.group(chunk, task);
    add_range(context, chunk, model[group], tasks.positions(chunk, group, task),
              partials.get() + task * partials.size);
  });
  combine(context, chunk, tasks, partials, 0, model.noises);
}

}  // namespace rbfcs
