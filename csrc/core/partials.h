// Tasks sum into their own zeroed records, which are then combined in a fixed order.
#pragma once

#include "backend.h"

namespace rbfcs {

struct Partials : Scratch<double> {
  int64_t size;

  Partials(const Context& context, const Tasks& tasks, int64_t size)
      : Scratch<double>(context, tasks.count * size), size(size) {
    clear(context, get(), tasks.count * size);
  }
};

// Merges into one record for each group: the first `peaks` entries by maximum, the rest by sum.
inline void combine(const Context& context, const Chunk& chunk, const Tasks& tasks,
                    const Partials& partials, int peaks, double* records) {
  const double* parts = partials.get();
  const int64_t size = partials.size, pieces = divide_up(size, kCombineWidth);
  const int64_t work = kCombineWidth * divide_up(tasks.count, chunk.groups);
  for_rows(context, chunk.groups * pieces, work, [=] RBFCS_DEVICE(RowTeam team, int64_t item) {
    const int64_t group = item / pieces, begin = item % pieces * kCombineWidth;
    const Range own = tasks.of_group(chunk, group);
    const int64_t end = lesser(begin + kCombineWidth, size);
    if (own.size() == 1 && begin >= peaks) {  // vectorises, which small calls notice
      const double* part = parts + own.begin * size + begin;
      return team.each(0, int(end - begin),
                       [&](int e) { records[group * size + begin + e] += part[e]; });
    }
    for (int64_t e = begin; e < end; ++e) {
      const auto part = [&](int task) { return parts[(own.begin + task) * size + e]; };
      const int count = int(own.size());
      const double value = e < peaks ? team.max(0, count, part) : team.sum(0, count, part);
      double& record = records[group * size + e];
      if (team.leads()) record = e < peaks ? greater(record, value) : record + value;
    }
  });
}

}  // namespace rbfcs
