// The paper's lift, [|p|^2, -2p, 1], of rows as they are.
#include "backend.h"
#include "core/read_row.h"

namespace rbfcs {

template <class T>
bool lift_as(const Context& context, const Matrix& x, T* out) {
  const Scratch<int> overflowed(context, 1);
  int* flag = overflowed.get();
  clear(context, flag, 1);
  constexpr int kRun = kRowsATeam / 64;
  const int d = int(x.cols);
  for_walks(
      context, divide_up(x.rows, kRun), kRun * (d + 4), d,
      [=] RBFCS_DEVICE(RowTeam team, int64_t run) {
        x.visit([&](auto* data) {
          for (int64_t i = run * kRun; i < lesser((run + 1) * kRun, x.rows); ++i) {
            T* lifted = out + i * (d + 2);
            const auto* values = data + i * x.row_stride;
            double square = 0;
            if (d < 8) {  // too short to vectorise
              team.in_turn(0, d, [&](int j) {
                const T value = T(values[j * x.col_stride]);
                lifted[j + 1] = -2 * value;
                square += double(value) * double(value);
              });
              square = team.sum(square);
            } else {
              read_row(team, values, x, [&](int j, auto value) { lifted[j + 1] = -2 * T(value); });
              square = team.sum(1, d + 1, [&](int j) { return 0.25 * lifted[j] * lifted[j]; });
            }
            if (!team.leads()) continue;
            lifted[0] = T(square);
            lifted[d + 1] = 1;
            if (!is_finite(T(square))) raise_flag(flag);
          }
        });
      });
  return !fetch(context, flag, 1)[0];
}

bool lift(const Context& context, const Matrix& x, Floats out) {
  return out.wide ? lift_as(context, x, static_cast<double*>(out.data))
                  : lift_as(context, x, static_cast<float*>(out.data));
}

}  // namespace rbfcs
