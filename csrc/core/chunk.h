// One chunk of a source, and how its rows divide into groups and into tasks.
#pragma once

#include "core/matrix.h"

namespace rbfcs {

struct Range {
  int64_t begin, end;

  RBFCS_HD int64_t size() const { return end - begin; }
};

// The rows in use are numbered by *position*: group after group, and by global row within each.
struct Selection {
  int64_t count = 0;  // positions in the whole source
  int64_t groups = 1;
  const int64_t* order = nullptr;    // position -> global row; null for the identity
  const int64_t* offsets = nullptr;  // each group's start, then `count`; null for one group
  Matrix weights;                    // by global row; null data for all ones

  RBFCS_HD int64_t row(int64_t position) const { return order ? order[position] : position; }
  RBFCS_HD int64_t offset(int64_t group) const { return offsets ? offsets[group] : group * count; }
  RBFCS_HD double weight(int64_t row) const { return weights.data ? weights.at(row, 0) : 1.0; }
  RBFCS_HD int64_t size(int64_t group) const { return offset(group + 1) - offset(group); }
};

struct Chunk : Selection {
  Matrix x;
  int64_t first = 0;  // the global row of x's first row

  // The group's positions whose rows are in this chunk.
  RBFCS_HD Range range(int64_t group) const {
    const int64_t begin = offset(group), end = offset(group + 1);
    return {first_from(first, begin, end), first_from(first + x.rows, begin, end)};
  }

 private:
  RBFCS_HD int64_t first_from(int64_t global, int64_t begin, int64_t end) const {
    if (!order) return lesser(greater(global, begin), end);
    if (begin == end || order[begin] >= global) return begin;
    if (order[end - 1] < global) return end;
    return first_where(begin, end, [&](int64_t position) { return order[position] >= global; });
  }
};

// Cuts a chunk into tasks that each lie in one group. The cuts depend on the data's shape alone,
// so sums over tasks come out the same on any number of threads.
struct Tasks {
  int64_t slab;  // positions of the whole source for each task
  int64_t count;

  Tasks(const Chunk& chunk, int64_t least_rows, int64_t most_tasks) {
    const int64_t rows = lesser(chunk.x.rows, chunk.count);
    slab = chunk.count / greater<int64_t>(1, lesser(rows / least_rows, most_tasks)) + 1;
    count = first_of(chunk.groups, chunk.count);
  }

  RBFCS_HD Range of_group(const Chunk& chunk, int64_t group) const {
    return {first_of(group, chunk.offset(group)), first_of(group + 1, chunk.offset(group + 1))};
  }

  RBFCS_HD int64_t group(const Chunk& chunk, int64_t task) const {
    return first_where(0, chunk.groups, [&](int64_t g) { return of_group(chunk, g).end > task; });
  }

  RBFCS_HD Range positions(const Chunk& chunk, int64_t group, int64_t task) const {
    const Range all = chunk.range(group), parts = of_group(chunk, group);
    const int64_t each = round_up(divide_up(all.size(), parts.size()), 32);
    const int64_t begin = lesser(all.begin + (task - parts.begin) * each, all.end);
    return {begin, lesser(begin + each, all.end)};
  }

 private:
  RBFCS_HD int64_t first_of(int64_t group, int64_t offset) const { return group + offset / slab; }
};

}  // namespace rbfcs
