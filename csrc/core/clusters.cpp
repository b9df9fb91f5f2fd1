// Passes over labelled rows, in float64 and about each row's own centre, so that nothing cancels.
#include "core/lifted_blocks.h"

namespace rbfcs {
namespace {

// With a sign of -1 it takes the row out again. Returns its square.
template <class S>
RBFCS_DEVICE double add_row(RowTeam team, const ClusterSums& pass, const S* values, double weight,
                            int sign, int64_t label, double* records) {
  const int d = int(pass.chunk.x.cols);
  const int64_t stride = pass.chunk.x.col_stride;
  const double *origin = pass.origins + label * d, scale = pass.scale;
  double* record = records + label * (kClusterTotals + d);
  double square = 0, distance = 0, pull = weight *= sign;
  const auto add = [&](auto placed) {
    square = team.sum(0, d, [&](int j) { return placed(j) * placed(j); });
    distance = root(square);
    if (pass.median) pull = distance > 1e-150 ? weight / distance : 0;
    team.each(0, d, [&](int j) { record[kClusterTotals + j] += pull * placed(j); });
  };
  if (stride == 1) {  // apart, so that it vectorises
    add([&](int j) { return centred<double>(values[j], origin[j], scale); });
  } else {
    add([&](int j) { return centred<double>(values[j * stride], origin[j], scale); });
  }
  if (team.leads()) {
    record[kFarthest] = greater(record[kFarthest], distance);
    record[kMembers] += sign;
    record[kWeight] += weight;
    record[kDistances] += weight * distance;
    record[kSquares] += weight * square;
    record[kPull] += pull;
    record[kHeld] += distance > 1e-150 ? 0 : weight;
  }
  return square;
}

}  // namespace

void challenge(const Context& context, const Chunk& chunk, const double* centres, double scale,
               int64_t* labels, int64_t* rivals) {
  constexpr int kRun = kRowsATeam / 32;
  const Range range = group_ranges(context, chunk)[0];
  const int d = int(chunk.x.cols);
  for_walks(context, divide_up(range.size(), kRun), kRun * (d + 4), d,
            [=] RBFCS_DEVICE(RowTeam team, int64_t run) {
              const int64_t begin = range.begin + run * kRun, stride = chunk.x.col_stride;
              chunk.x.visit([&](auto* data) {
                for (int64_t at = begin; at < lesser(begin + kRun, range.end); ++at) {
                  const int64_t label = labels[at], rival = rivals[at];
                  const double *own = centres + label * d, *other = centres + rival * d;
                  const auto* values = data + (chunk.row(at) - chunk.first) * chunk.x.row_stride;
                  const auto lead = [&](auto value, int j) {
                    const double gap = (other[j] - own[j]) * scale;
                    return gap * (centred<double>(value, own[j], scale) - gap / 2);
                  };
                  const bool swap =
                      0 <
                      (stride == 1
                           ? team.sum(0, d, [&](int j) { return lead(values[j], j); })
                           : team.sum(0, d, [&](int j) { return lead(values[j * stride], j); }));
                  if (swap && team.leads()) labels[at] = rival, rivals[at] = label;
                }
              });
            });
}

// Each slab of rows has records of its own, and each team owns some clusters' records in one slab.
// No two teams then meet, and the order of the sums depends on the shapes alone.
void cluster_sums(const Context& context, const ClusterSums& pass) {
  const Range range = group_ranges(context, pass.chunk)[0];
  const int64_t size = kClusterTotals + pass.chunk.x.cols, area = pass.clusters * size;
  const int64_t each =
      greater<int64_t>(kRowsATeam, (pass.previous ? 8 : 1) * kRowsATeam / 128 * pass.clusters);
  const int64_t slabs = greater<int64_t>(
      1, lesser(lesser<int64_t>(range.size() / each, kClusterTeams), (1 << 23) / area));
  int64_t owners = 1;  // each reads all of its slab's labels, which must cost less than its rows
  while (2 * owners * slabs <= kClusterTeams && owners * kValuesALabel < size) owners *= 2;
  const Scratch<double> scratch(context, (slabs - 1) * area + 1);
  double* const partials = scratch.get();
  clear(context, partials, (slabs - 1) * area + 1);

  const int64_t rows = divide_up(range.size(), slabs);
  const int64_t work = greater<int64_t>(rows * size / owners / (pass.previous ? 8 : 1), 1);
  for_walks(context, slabs * owners, work, size, [=] RBFCS_DEVICE(RowTeam team, int64_t item) {
    const int64_t slab = item / owners, owner = item % owners, begin = range.begin + slab * rows;
    double* records = slab == 0 ? pass.records : partials + (slab - 1) * area;
    const Chunk& chunk = pass.chunk;
    chunk.x.visit([&](auto* data) {
      for (int64_t at = begin; at < lesser(begin + rows, range.end); ++at) {
        if (pass.previous && pass.previous[at] == pass.labels[at]) continue;
        for (int sign = 1; sign >= (pass.previous ? -1 : 1); sign -= 2) {
          const int64_t label = sign > 0 ? pass.labels[at] : pass.previous[at];
          if ((label & (owners - 1)) != owner) continue;
          const int64_t row = chunk.row(at);
          const auto* values = data + (row - chunk.first) * chunk.x.row_stride;
          const double square =
              add_row(team, pass, values, chunk.weight(row), sign, label, records);
          if (pass.squares && team.leads()) pass.squares[at] = square;
        }
      }
    });
  });
  if (slabs == 1) return;
  for_each(context, area, [=] RBFCS_DEVICE(int64_t entry) {
    double total = pass.records[entry];
    for (int64_t slab = 1; slab < slabs; ++slab) {
      const double part = partials[(slab - 1) * area + entry];
      total = entry % size == kFarthest ? greater(total, part) : total + part;
    }
    pass.records[entry] = total;
  });
}

}  // namespace rbfcs
