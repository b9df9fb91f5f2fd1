// The paper's lift, [|p|^2, -2p, 1], of rows as they are.
#include "backend.h"
#include "core/read_row.h"

namespace rbfcs {

template <class T>
bool lift_as(const Context& context, const Matrix& x, T* out) {
  const Scratch<int> overflowed(context, 1);
  int* flag = overflowed.get();
  clear(context, flag, 1);
  for_rows(context, x.rows, x.cols, [=] RBFCS_DEVICE(RowTeam team, int64_t i) {
    T* lifted = out + i * (x.cols + 2);
    read_row(team, x, i, [&](int j, auto value) { lifted[j + 1] = -2 * T(value); });
    const T square = T(team.sum(
        1, int(x.cols) + 1, [&](int j) { return 0.25 * double(lifted[j]) * double(lifted[j]); }));
    if (team.leads()) {
      lifted[0] = square;
      lifted[x.cols + 1] = 1;
      if (!is_finite(square)) raise_flag(flag);
    }
  });
  return !fetch(context, flag, 1)[0];
}

bool lift(const Context& context, const Matrix& x, Floats out) {
  return out.wide ? lift_as(context, x, static_cast<double*>(out.data))
                  : lift_as(context, x, static_cast<float*>(out.data));
}

}  // namespace rbfcs
