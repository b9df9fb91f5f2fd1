// Given functions of the lifted rows: their values, their l1 norms, or the Gram matrix times them.
#include "core/lifted_blocks.h"

namespace rbfcs {

template <class T>
struct Projected {
  Model model;
  int64_t begin;  // the position of the first row
  Block<T> lifted, values;
};

template <class T>
void copy_functions(const Context& context, const double* from, Block<T> to) {
  for_rows(context, to.rows, to.cols, [=] RBFCS_DEVICE(RowTeam team, int64_t k) {
    team.each(0, to.cols, [&](int j) { to.row(k)[j] = T(from[k * to.cols + j]); });
  });
}

template <class T, class Use>
void for_blocks(const Context& context, const Projection& projection, Use use) {
  const Chunk& chunk = projection.chunk;
  const int width = projection.model.width(), count = projection.count, most = block_rows<T>(chunk);
  const ScratchBlock<T> lifted(context, most, width), values(context, most, count);
  const ScratchBlock<T> functions(context, count, width);
  const std::vector<Range> ranges = group_ranges(context, chunk);
  for (int64_t group = 0; group < chunk.groups; ++group) {
    const Range range = ranges[group];
    if (range.size() == 0) continue;
    copy_functions(context, projection.functions + group * count * width, functions.top(count));
    for (int64_t begin = range.begin; begin < range.end; begin += most) {
      const int rows = int(lesser<int64_t>(most, range.end - begin));
      const Projected<T> block{projection.model[group], begin, lifted.top(rows), values.top(rows)};
      lift_block(context, chunk, block.model, begin, block.lifted);
      multiply<T>(context, 1, block.lifted, functions.top(count).transposed(), 0, block.values);
      use(block);
    }
  }
}

template <class T>
void store_values(const Context& context, const Chunk& chunk, Projected<T> block, Floats out) {
  const int count = block.values.cols;
  for_rows(context, block.values.rows, count, [=] RBFCS_DEVICE(RowTeam team, int64_t i) {
    const int64_t start = (chunk.row(block.begin + i) - chunk.first) * count;
    team.each(0, count, [&](int k) { out.set(start + k, block.values.row(i)[k]); });
  });
}

// Line 5 of Algorithm 1, without its constant.
template <class T>
void store_scores(const Context& context, const Chunk& chunk, Projected<T> block, Floats scores) {
  const int count = block.values.cols;
  for_rows(context, block.values.rows, count, [=] RBFCS_DEVICE(RowTeam team, int64_t i) {
    const T* u = block.values.row(i);
    const T norm = team.sum(0, count, [&](int k) { return greater(u[k], -u[k]); });
    const int64_t row = chunk.row(block.begin + i);
    if (team.leads()) scores.set(row, chunk.weight(row) * block.model.header().unit * (1 + norm));
  });
}

template <class T>
void add_products(const Context& context, const Chunk& chunk, Projected<T> block, double* sums) {
  const int count = block.values.cols, width = block.lifted.cols;
  for_rows(context, block.values.rows, count, [=] RBFCS_DEVICE(RowTeam team, int64_t i) {
    const T weight = T(chunk.weight(chunk.row(block.begin + i)) * block.model.header().unit);
    team.each(0, count, [&](int k) { block.values.row(i)[k] *= weight; });
  });
  const ScratchBlock<T> scratch(context, count, width);
  const Block<T> product = scratch.top(count);
  multiply<T>(context, 1, block.values.transposed(), block.lifted, 0, product);
  for_rows(context, count, width, [=] RBFCS_DEVICE(RowTeam team, int64_t k) {
    team.each(0, width, [&](int j) { sums[k * width + j] += product.row(k)[j]; });
  });
}

template <class Use>
void for_blocks(const Context& context, const Projection& projection, Use use) {
  if (projection.precise) return for_blocks<double>(context, projection, use);
  for_blocks<float>(context, projection, use);
}

void project(const Context& context, const Projection& p, Floats out) {
  for_blocks(context, p, [&](auto block) { store_values(context, p.chunk, block, out); });
}

void l1_scores(const Context& context, const Projection& p, Floats scores) {
  for_blocks(context, p, [&](auto block) { store_scores(context, p.chunk, block, scores); });
}

void apply_gram(const Context& context, const Projection& p, double* sums) {
  for_blocks(context, p, [&](auto block) { add_products(context, p.chunk, block, sums); });
}

}  // namespace rbfcs
