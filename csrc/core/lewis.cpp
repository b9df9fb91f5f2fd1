// The Lewis pass: fused for narrow rows, and here through BLAS for wide ones.
#include "core/lifted_blocks.h"
#include "core/partials.h"
#include "core/row_rule.h"

namespace rbfcs {

// One number for each row of a block.
template <class T>
struct RowArrays {
  T *square, *terms, *length, *coefficient;
};

// Applies the row rule to a block, and adds to the group's totals.
template <class T>
void weigh_block(const Context& context, const LewisPass& pass, Model model, int64_t begin,
                 int rows, RowArrays<T> arrays) {
  Chunk block;
  block.count = block.x.rows = rows;
  const Tasks tasks(block, 1024, 1024);
  const Partials partials(context, tasks, kTotals);
  double* const records = partials.get();
  for_teams(context, tasks.count, 256, [=] RBFCS_DEVICE(Team team, int64_t task) {
    const Range own = tasks.positions(block, 0, task);
    const RowRule<T> rule(model.header());
    RowTotals<T> totals;
    double mass = 0;
    team.in_turn(int(own.begin), int(own.end), [&](int i) {
      const int64_t row = pass.chunk.row(begin + i);
      const T weight = T(pass.chunk.weight(row) * model.header().unit);
      totals.mass = 0;
      if (pass.spanning()) {
        arrays.coefficient[i] = rule.spanning(weight, arrays.square[i], totals);
      } else {
        T& state = static_cast<T*>(pass.state)[begin + i];
        T score;
        arrays.coefficient[i] = rule.lewis(weight, arrays.square[i], arrays.length[i],
                                           arrays.terms[i], state, score, totals);
        pass.scores.set(row, score);
      }
      mass += totals.mass;
    });
    store_totals(team, totals, mass, records + task * kTotals);
  });
  combine(context, block, tasks, partials, kPeaks, model.sums);
}

// Row i of `to` is row picks[i] of `from`, times the root of its coefficient's size.
template <class T>
void scale_rows(const Context& context, Block<T> from, const int* picks, const T* coefficient,
                Block<T> to) {
  for_rows(context, to.rows, to.cols, [=] RBFCS_DEVICE(RowTeam team, int64_t i) {
    const int64_t pick = picks ? picks[i] : i;
    const T scale = root(greater(coefficient[pick], -coefficient[pick]));
    const T* in = from.row(pick);
    T* out = to.row(i);
    team.each(0, to.cols, [&](int j) { out[j] = scale * in[j]; });
  });
}

// Adds the rows whose weight rose or fell. In the last passes there are few, or none.
template <class T>
void add_changes(const Context& context, Block<T> rows, const T* coefficient,
                 const ScratchBlock<T>& spare, Block<double> gram) {
  const std::vector<T> changes = fetch(context, coefficient, rows.rows);
  for (const int sign : {1, -1}) {
    std::vector<int> picks;
    for (int i = 0; i < rows.rows; ++i) {
      if (sign * changes[i] > 0) picks.push_back(i);
    }
    if (picks.empty()) continue;
    const Block<T> picked = spare.top(int(picks.size()));
    scale_rows(context, rows, upload(context, picks).get(), coefficient, picked);
    add_gram(context, sign, picked, gram);
  }
}

// The rows of F that this pass applies: the pending ones to confirm them, else all.
template <class T>
Block<T> copy_factor(const Context& context, Model model, Mode mode,
                     const ScratchBlock<T>& scratch) {
  const std::vector<double> status = fetch(context, model.status(), model.width());
  std::vector<int> wanted;
  for (int k = 0; k < model.width(); ++k) {
    if (mode != Mode::confirm || status[k] == kPending) wanted.push_back(k);
  }
  const Scratch<int> uploaded = upload(context, wanted);
  const int* picks = uploaded.get();
  const Block<T> factor = scratch.top(int(wanted.size()));
  for_rows(context, factor.rows, factor.cols, [=] RBFCS_DEVICE(RowTeam team, int64_t i) {
    const int k = picks[i];
    team.each(0, factor.cols, [&](int j) { factor.row(i)[j] = T(model.whitener(k, j)); });
  });
  return factor;
}

template <class T>
void wide_group(const Context& context, const LewisPass& pass, Model model, Range range) {
  const Mode mode = fetch(context, &model.header(), 1)[0].mode;
  if (!takes_part(mode, pass.spanning())) return;
  const int width = model.width();
  const int most = int(lesser<int64_t>(block_rows<T>(pass.chunk), range.size()));
  const bool needs_spare = mode == Mode::lazy || mode == Mode::confirm;
  const ScratchBlock<T> lifted(context, most, width), spare(context, needs_spare ? most : 0, width);
  const ScratchBlock<T> functions(context, mode == Mode::gram ? 0 : width, width);
  const Scratch<T> numbers(context, 4 * most);
  T* const base = numbers.get();
  const RowArrays<T> arrays{base, base + most, base + 2 * most, base + 3 * most};
  const Block<T> factor =
      mode == Mode::gram ? Block<T>{} : copy_factor(context, model, mode, functions);
  const Block<double> gram{model.gram(), width, width, width};

  for (int64_t begin = range.begin; begin < range.end; begin += most) {
    Block<T> rows = lifted.top(int(lesser<int64_t>(most, range.end - begin)));
    lift_block(context, pass.chunk, model, begin, rows, pass.spanning() ? nullptr : arrays.terms);
    for_each(context, rows.rows,
             [=] RBFCS_DEVICE(int64_t i) { arrays.square[i] = rows.row(i)[width - 1]; });
    if (mode == Mode::confirm) {
      const Block<T> values = spare.top(rows.rows).part(0, rows.rows, 0, factor.rows);
      multiply<T>(context, 1, rows, factor.transposed(), 0, values);
      rows = values;
    } else if (mode != Mode::gram) {
      whiten(context, factor, rows);
    }
    if (!pass.spanning()) {
      for_rows(context, rows.rows, width, [=] RBFCS_DEVICE(RowTeam team, int64_t i) {
        const T* y = rows.row(i);
        const T sum = team.sum(0, width, [&](int k) { return y[k] * y[k]; });
        if (team.leads()) arrays.length[i] = root(sum);
      });
    }
    weigh_block(context, pass, model, begin, rows.rows, arrays);
    if (mode == Mode::lazy) {
      add_changes(context, rows, arrays.coefficient, spare, gram);
    } else {
      scale_rows(context, rows, nullptr, arrays.coefficient, rows);
      add_gram(context, 1, rows, gram.part(0, rows.cols, 0, rows.cols));
    }
  }
}

void blas_pass(const Context& context, const LewisPass& pass) {
  const std::vector<Range> ranges = group_ranges(context, pass.chunk);
  for (int64_t group = 0; group < pass.chunk.groups; ++group) {
    if (ranges[group].size() == 0) continue;
    (pass.precise ? wide_group<double> : wide_group<float>)(context, pass, pass.model[group],
                                                            ranges[group]);
  }
}

void lewis_pass(const Context& context, const LewisPass& pass) {
  (pass.model.width() <= fused_width() ? fused_pass : blas_pass)(context, pass);
}

}  // namespace rbfcs
