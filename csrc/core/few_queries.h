// Kernel sums at too few queries to fill the lanes. Rows take the lanes, and nothing is packed.
#pragma once
#include "core/lifted_blocks.h"
#include "core/packer.h"

namespace rbfcs {

constexpr int kFewQueries = 3;

template <class T>
struct FewQueries {
  using V = Lanes<T>;
  static constexpr int kStrips = 2 * kPairRows, kRows = kStrips * kStrip<T>;
  Pairs pairs;
  Kernel kernel;
  int* overflow;

  // Over kRows positions, of which this thread has those from `first` on in each strip.
  RBFCS_DEVICE V sum(const T* query, int64_t first, int64_t end) const {
    V terms[1][2][kPairRows], weights[kStrips], spoilt{};
    for (int s = 0; s < kStrips; ++s) {
      const RowStrip<T> strip{pairs.rows, first + s * kStrip<T>, end};
      V square{};
      if (strip.has(0)) {
        each_column<T>(pairs, pairs.rows.x, strip, [&](int j, V placed) {
          square += (placed - query[j]) * (placed - query[j]);
          spoilt += placed - placed;
        });
      }
      terms[0][s % 2][s / 2] = kernel.laplacian ? root(square) : square;
      weights[s] = strip.weights(0, pairs.weight_scale);
    }
    if (any_lane(spoilt != 0)) raise_flag(overflow);
    halve(terms, 1, T(kernel.rate));
    V total{};
    RBFCS_UNROLL
    for (int s = 0; s < kStrips; ++s) total += terms[0][s % 2][s / 2] * weights[s];
    return total;
  }
};

template <class T>
bool sum_at_few(const Context& context, const Pairs& pairs, const Kernel& kernel, double* sums) {
  const Range all = group_ranges(context, pairs.rows)[0];
  if (all.size() == 0) return true;
  const int64_t d = pairs.queries.cols, count = pairs.query_count;
  const int64_t each = FewQueries<T>::kRows * greater<int64_t>(1, 16 / d);
  const int64_t items = divide_up(all.size(), each), parts = items * kStrip<T>;
  const Scratch<T> placed(context, count * d), partials(context, count * parts);
  const Scratch<int> overflow(context, 1);
  clear(context, overflow.get(), 1);
  T *const queries = placed.get(), *const totals = partials.get();
  const FewQueries<T> few{pairs, kernel, overflow.get()};
  for_rows(context, count, d, [=] RBFCS_DEVICE(RowTeam team, int64_t q) {
    read_row(team, pairs.queries, q, [&](int j, auto value) {
      queries[q * d + j] = centred<T>(value, pairs.centre[j], pairs.scale);
    });
    const int spoilt =
        team.sum(0, int(d), [&](int j) { return int(!is_finite(queries[q * d + j])); });
    if (spoilt) raise_flag(few.overflow);
  });
  for_lanes(context, items, count * each * (d + 4), [=] RBFCS_DEVICE(int64_t item, int lane) {
    const int64_t begin = all.begin + item * each, end = lesser(begin + each, all.end);
    for (int64_t q = 0; q < count; ++q) {
      Lanes<T> total{};
      for (int64_t first = begin; first < end; first += FewQueries<T>::kRows) {
        total += few.sum(queries + q * d, first + lane, end);
      }
      store(totals + q * parts + item * kStrip<T> + lane, total);
    }
  });
  for_teams(context, count, parts > 4096 ? 512 : 1, [=] RBFCS_DEVICE(Team team, int64_t q) {
    const double total =
        team.sum(0, int(parts), [&](int i) { return double(totals[q * parts + i]); });
    if (team.leads()) sums[q] += total;
  });
  return fetch(context, overflow.get(), 1)[0] == 0;
}

}  // namespace rbfcs
