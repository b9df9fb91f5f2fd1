// Each query's nearest row, and the distance of the next.
#include "core/pairs.h"

namespace rbfcs {

template <class T>
struct NearestJob {
  using V = Lanes<T>;
  // A record has the least square, its row within the slab, and the second least.
  static constexpr int values = 0, record_size = 3;

  Nearest out;

  RBFCS_HD void meet(const Meeting<T>& meeting) const {
    const V far = T(HUGE_VAL) - V{};
    V least[2] = {far, far}, second[2] = {far, far}, where[2] = {}, self[2];
    RBFCS_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int64_t first = meeting.query + half * kStrip<T> - meeting.position;
      self[half] = lanes_of<T>([&](int lane) { return T(first + lane); });
    }
    for (int tile = 0; tile < meeting.tile_count(); ++tile) {
      V found[2][kPairRows];
      if (out.by_products) {
        meeting.by_products(meeting.tile(tile), found);
      } else {
        meeting.by_differences(meeting.tile(tile), found);
      }
      V row = T(tile * kPairRows) - V{};
      if (out.others) {
        RBFCS_UNROLL
        for (int i = 0; i < 2 * kPairRows; ++i) {
          V& square = found[i % 2][i / 2];
          square = self[i % 2] == row + T(i / 2) ? far : square;
        }
      }
      RBFCS_UNROLL
      for (int r = 0; r < kPairRows; ++r, row += 1) {
        RBFCS_UNROLL
        for (int half = 0; half < 2; ++half) {
          const V square = found[half][r], before = least[half];
          second[half] = lesser(second[half], greater(square, before));
          least[half] = lesser(square, before);
          where[half] = least[half] != before ? row : where[half];
        }
      }
    }
    RBFCS_UNROLL
    for (int half = 0; half < 2; ++half) {
      store(meeting.record + half * kStrip<T>, least[half]);
      store(meeting.record + (2 + half) * kStrip<T>, where[half]);
      store(meeting.record + (4 + half) * kStrip<T>, second[half]);
    }
  }

  RBFCS_HD void finish(int64_t query, const Records<T>& records) const {
    T *squares = static_cast<T*>(out.squares), *seconds = static_cast<T*>(out.seconds);
    const bool fresh = out.fresh && records.position == 0;
    T least = fresh ? T(HUGE_VAL) : squares[query];
    T second = fresh || !seconds ? T(HUGE_VAL) : seconds[query];
    int64_t where = fresh ? 0 : out.positions[query];
    for (int slab = 0; slab < records.slabs; ++slab) {
      const T square = records.at(slab, 0);
      second = lesser(lesser(second, records.at(slab, 2)), greater(least, square));
      const int64_t own = records.position + int64_t(slab) * kSlabRows + int(records.at(slab, 1));
      where = square < least ? own : where;
      least = lesser(least, square);
    }
    squares[query] = greater(least, T(0));
    out.positions[query] = where;
    if (seconds) seconds[query] = greater(second, T(0));
  }
};

bool nearest(const Context& context, const Pairs& pairs, const Nearest& out) {
  return pairs.precise ? sweep<double>(context, pairs, NearestJob<double>{out})
                       : sweep<float>(context, pairs, NearestJob<float>{out});
}

bool assign(const Context& context, const Chunk& chunk, const Pairs& centres, const Nearest& out) {
  const Range range = group_ranges(context, chunk)[0];
  Pairs pairs = centres;
  pairs.query_count = range.size();
  pairs.query_order = chunk.order ? chunk.order + range.begin : nullptr;
  pairs.first_query = chunk.first;
  const auto from = [&](void* values) {
    return values ? static_cast<char*>(values) + range.begin * (pairs.precise ? 8 : 4) : nullptr;
  };
  Nearest own = out;
  own.squares = from(out.squares);
  own.seconds = from(out.seconds);
  own.positions += range.begin;
  return range.size() == 0 || nearest(context, pairs, own);
}

}  // namespace rbfcs
