// A group's rows, lifted a block at a time into the form that BLAS takes.
#pragma once

#include "backend.h"
#include "core/read_row.h"

namespace rbfcs {

inline std::vector<Range> group_ranges(const Context& context, const Chunk& chunk) {
  if (!chunk.offsets && !chunk.order) return {chunk.range(0)};
  const Scratch<Range> scratch(context, chunk.groups);
  Range* ranges = scratch.get();
  for_each(context, chunk.groups,
           [=] RBFCS_DEVICE(int64_t group) { ranges[group] = chunk.range(group); });
  return fetch(context, ranges, chunk.groups);
}

// Rows start on cache lines, and never a multiple of 1 KiB apart, where they would share cache
// sets.
inline int padded(int cols) {
  const int stride = cols < 64 ? cols : int(round_up(cols, 16));
  return stride % 128 == 0 ? stride + 16 : stride;
}

template <class T>
struct ScratchBlock : Scratch<T> {
  int cols;

  ScratchBlock(const Context& context, int64_t rows, int cols)
      : Scratch<T>(context, rows * padded(cols)), cols(cols) {}

  Block<T> top(int rows) const { return {this->get(), rows, cols, padded(cols)}; }
};

// How many rows to lift at once.
template <class T>
int block_rows(const Chunk& chunk) {
  const int64_t fit = kBlockBytes / (int64_t(sizeof(T)) * (chunk.x.cols + 2));
  return int(
      lesser(lesser(chunk.x.rows, chunk.count), lesser(greater<int64_t>(fit, 16), kBlockRows)));
}

// Lifts positions from `begin`. If given, `terms` receives what RowRule::lewis takes by that name.
template <class T>
void lift_block(const Context& context, const Chunk& chunk, Model model, int64_t begin,
                Block<T> out, T* terms = nullptr) {
  for_rows(context, out.rows, out.cols, [=] RBFCS_DEVICE(RowTeam team, int64_t i) {
    T* a = out.row(i);
    const double *centre = model.centre(), *gain = model.gain();
    const double scale = model.header().scale;
    read_row(team, chunk.x, chunk.row(begin + i) - chunk.first,
             [&](int j, auto value) { a[j + 1] = centred<T>(value, centre[j], scale); });
    const T square = team.sum(1, model.d + 1, [&](int j) { return a[j] * a[j]; });
    if (team.leads()) {
      a[0] = 1;
      a[model.d + 1] = square;
    }
    if (!terms) return;
    team.sync();
    const T sum = team.sum(0, model.width(), [&](int j) { return T(gain[j]) * a[j] * a[j]; });
    if (team.leads()) terms[i] = sum;
  });
}

}  // namespace rbfcs
