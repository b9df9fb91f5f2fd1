// Each query's nearest row.
#include "core/pairs.h"

namespace rbfcs {

template <class T>
struct NearestJob {
  using V = Lanes<T>;
  static constexpr int values = 0, record_size = 2;  // the square, and the row within its slab

  Floats squares;
  int64_t* positions;

  RBFCS_HD void meet(const Meeting<T>& meeting) const {
    V least[2] = {V{} + T(HUGE_VAL), V{} + T(HUGE_VAL)}, where[2] = {};
    for (int tile = 0; tile < meeting.tile_count(); ++tile) {
      V found[2][kPairRows];
      meeting.by_differences(meeting.tile(tile), found);
      RBFCS_UNROLL
      for (int r = 0; r < kPairRows; ++r) {
        const V row = T(tile * kPairRows + r) - V{};
        RBFCS_UNROLL
        for (int half = 0; half < 2; ++half) {
          where[half] = found[half][r] < least[half] ? row : where[half];
          least[half] = lesser(least[half], found[half][r]);
        }
      }
    }
    RBFCS_UNROLL
    for (int half = 0; half < 2; ++half) {
      store(meeting.record + half * kStrip<T>, least[half]);
      store(meeting.record + (2 + half) * kStrip<T>, where[half]);
    }
  }

  RBFCS_HD void finish(int64_t query, const Records<T>& records) const {
    for (int slab = 0; slab < records.slabs; ++slab) {
      if (!(records.at(slab, 0) < squares.get(query))) continue;
      squares.set(query, records.at(slab, 0));
      positions[query] = records.position + int64_t(slab) * kSlabRows + int(records.at(slab, 1));
    }
  }
};

bool nearest(const Context& context, const Pairs& pairs, Floats squares, int64_t* positions) {
  return pairs.precise ? sweep<double>(context, pairs, NearestJob<double>{squares, positions})
                       : sweep<float>(context, pairs, NearestJob<float>{squares, positions});
}

}  // namespace rbfcs
