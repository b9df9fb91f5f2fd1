// Each group's weight, and its weighted first and second moments about a point of its own.
#include "core/partials.h"
#include "core/read_row.h"

namespace rbfcs {

void group_moments(const Context& context, const Chunk& chunk, const double* origins, double scale,
                   double* records) {
  const int d = int(chunk.x.cols), size = d + 2;
  const Tasks tasks(chunk, kRowsATeam, greater(16, (1 << 21) / size));
  const Partials partials(context, tasks, size);
  double* const parts = partials.get();
  for_rows(context, tasks.count, tasks.slab * d, [=] RBFCS_DEVICE(RowTeam team, int64_t task) {
    const int64_t group = tasks.group(chunk, task);
    const Range range = tasks.positions(chunk, group, task);
    const double* origin = origins + group * d;
    const Matrix& x = chunk.x;
    double *sums = parts + task * size, mass = 0, second = 0;
    x.visit([&](auto* data) {
      for (int64_t position = range.begin; position < range.end; ++position) {
        const int64_t row = chunk.row(position);
        const auto* values = data + (row - chunk.first) * x.row_stride;
        const double weight = chunk.weight(row);
        mass += weight;
        team.in_turn(0, d, [&](int j) {
          const double p = centred<double>(values[j * x.col_stride], origin[j], scale);
          sums[2 + j] += weight * p;
          second += weight * p * p;
        });
      }
    });
    second = team.sum(second);
    if (team.leads()) sums[0] = mass, sums[1] = second;
  });
  combine(context, chunk, tasks, partials, 0, records);
}

}  // namespace rbfcs
