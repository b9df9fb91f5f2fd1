// A centred and scaled copy of some rows.
#include "core/lifted_blocks.h"

namespace rbfcs {

template <class T>
void place_as(const Context& context, const Chunk& chunk, const double* origin, double scale,
              T* out, int width) {
  const Range range = group_ranges(context, chunk)[0];
  for_rows(context, range.size(), width, [=] RBFCS_DEVICE(RowTeam team, int64_t i) {
    T* row = out + (range.begin + i) * width;
    read_row(team, chunk.x, chunk.row(range.begin + i) - chunk.first,
             [&](int j, auto value) { row[j] = T(centred<double>(value, origin[j], scale)); });
  });
}

void place_rows(const Context& context, const Chunk& chunk, const double* origin, double scale,
                Floats out, int width) {
  if (out.wide)
    return place_as(context, chunk, origin, scale, static_cast<double*>(out.data), width);
  place_as(context, chunk, origin, scale, static_cast<float*>(out.data), width);
}

}  // namespace rbfcs
