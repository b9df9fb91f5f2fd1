// A team's walk along one stored row.
#pragma once

#include "core/matrix.h"

namespace rbfcs {

// Calls use(column, stored value). What `use` wrote is visible to the whole team afterwards.
template <class Team, class S, class Use>
RBFCS_HD void read_row(Team team, const S* values, const Matrix& x, Use use) {
  const int cols = int(x.cols);
  const int64_t stride = x.col_stride;
  if (stride == 1) {  // apart, so that it vectorises
    team.each(0, cols, [&](int j) { use(j, values[j]); });
  } else {
    team.each(0, cols, [&](int j) { use(j, values[j * stride]); });
  }
  team.sync();
}

template <class Team, class Use>
RBFCS_HD void read_row(Team team, const Matrix& x, int64_t row, Use use) {
  x.visit([&](auto* data) { read_row(team, data + row * x.row_stride, x, use); });
}

}  // namespace rbfcs
