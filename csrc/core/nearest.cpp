// Each query's nearest row, or its nearest two.
#include "core/pairs.h"

namespace rbfcs {

template <class T>
struct NearestJob {
  using V = Lanes<T>;
  static constexpr int values = 0, record_size = 2;  // the least square, and its row in the slab

  Nearest out;

  RBFCS_HD void meet(const Meeting<T>& meeting) const {
    V least[2] = {T(HUGE_VAL) - V{}, T(HUGE_VAL) - V{}}, where[2] = {}, row{};
    for (int tile = 0; tile < meeting.tile_count(); ++tile) {
      V found[2][kPairRows];
      meeting.squares(tile, out.by_products, found);
      RBFCS_UNROLL
      for (int r = 0; r < kPairRows; ++r, row += 1) {
        RBFCS_UNROLL
        for (int half = 0; half < 2; ++half) {
          const V before = least[half];
          least[half] = lesser(found[half][r], before);
          where[half] = least[half] != before ? row : where[half];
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
    T* squares = static_cast<T*>(out.squares);
    const bool fresh = out.fresh && records.position == 0;
    T least = fresh ? T(HUGE_VAL) : squares[query];
    int64_t where = fresh ? 0 : out.positions[query];
    for (int slab = 0; slab < records.slabs; ++slab) {
      const int64_t own = records.position + int64_t(slab) * kSlabRows + int(records.at(slab, 1));
      where = records.at(slab, 0) < least ? own : where;
      least = lesser(least, records.at(slab, 0));
    }
    squares[query] = greater(least, T(0));
    out.positions[query] = where;
  }
};

template <class T>
struct RivalsJob {
  using V = Lanes<T>;
  static constexpr int values = 0, record_size = 2;
  Nearest out;

  RBFCS_HD void meet(const Meeting<T>& meeting) const {
    V least[2] = {kFar<T> - V{}, kFar<T> - V{}}, second[2] = {least[0], least[0]};
    each_key(meeting, out.by_products, [&](int half, V key) {
      second[half] = lesser(second[half], greater(key, least[half]));
      least[half] = lesser(least[half], key);
    });
    RBFCS_UNROLL
    for (int half = 0; half < 2; ++half) {
      store(meeting.record + half * kStrip<T>, least[half]);
      store(meeting.record + (2 + half) * kStrip<T>, second[half]);
    }
  }

  RBFCS_HD void finish(int64_t query, const Records<T>& records) const {
    T *squares = static_cast<T*>(out.squares), *seconds = static_cast<T*>(out.seconds);
    const bool fresh = records.position == 0;
    T least = fresh ? kFar<T> / 2 : squares[query], second = fresh ? kFar<T> / 2 : seconds[query];
    int64_t where = fresh ? 0 : out.positions[query], rival = fresh ? 0 : out.rivals[query];
    for (int i = 0; i < 2 * records.slabs; ++i) {
      const T key = records.at(i / 2, i % 2);
      const int64_t own = records.position_of(i / 2, key);
      rival = key < least ? where : key < second ? own : rival;
      where = key < least ? own : where;
      second = lesser(second, greater(key, least));
      least = lesser(least, key);
    }
    squares[query] = greater(least, T(0));
    seconds[query] = greater(second, T(0));
    out.positions[query] = where;
    out.rivals[query] = rival;
  }
};

template <class T>
bool nearest_as(const Context& context, const Pairs& pairs, const Nearest& out) {
  return out.rivals ? sweep<T>(context, pairs, RivalsJob<T>{out})
                    : sweep<T>(context, pairs, NearestJob<T>{out});
}

bool nearest(const Context& context, const Pairs& pairs, const Nearest& out) {
  return (pairs.precise ? nearest_as<double> : nearest_as<float>)(context, pairs, out);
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
  if (own.rivals) own.rivals += range.begin;
  return range.size() == 0 || nearest(context, pairs, own);
}

}  // namespace rbfcs
