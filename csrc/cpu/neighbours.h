// Each of some points' nearest among them, by a pass over all the pairs.
#pragma once
#include <array>

#include "core/pairs.h"

namespace rbfcs {

constexpr int kNeighbours = 16;

template <class T>
struct Neighbour {
  T square = kFar<T> / 2;
  int index = -1;  // where there are too few points
};

// The nearest first. The point itself is among them.
template <class T>
using Neighbours = std::array<Neighbour<T>, kNeighbours>;

template <class T>
struct NeighboursJob {
  using V = Lanes<T>;
  static constexpr int values = 0, record_size = kNeighbours;
  bool by_products;
  Neighbours<T>* lists;
  int64_t count;

  void meet(const Meeting<T>& meeting) const {
    V best[kNeighbours][2];
    for (int half = 0; half < 2; ++half) {
      const V known = lanes_of<T>([&](int lane) {
        return lists[lesser(meeting.query + half * kStrip<T> + lane, count - 1)].back().square;
      });
      for (int rank = 0; rank < kNeighbours; ++rank) best[rank][half] = known;
    }
    each_key(meeting, by_products, [&](int half, V key) {
      if (!any_lane(key < best[kNeighbours - 1][half])) return;
      for (int rank = kNeighbours - 1; rank > 0; --rank) {
        best[rank][half] = lesser(best[rank][half], greater(key, best[rank - 1][half]));
      }
      best[0][half] = lesser(best[0][half], key);
    });
    memcpy(meeting.record, best, sizeof best);
  }

  void finish(int64_t query, const Records<T>& records) const {
    Neighbours<T>& list = lists[query];
    for (int slab = 0; slab < records.slabs; ++slab) {
      for (int rank = 0; rank < kNeighbours; ++rank) {
        const T key = records.at(slab, rank);
        if (!(key < list.back().square)) break;
        int place = kNeighbours - 1;
        for (; place > 0 && key < list[place - 1].square; --place) list[place] = list[place - 1];
        list[place] = {key, int(records.position_of(slab, key))};
      }
    }
  }
};

template <class T>
std::vector<Neighbours<T>> find_neighbours(const Context& context, const T* points, int count,
                                           int d, int stride) {
  const Matrix all{points, sizeof(T) == 4 ? Dtype::f32 : Dtype::f64, count, d, stride, 1};
  const std::vector<double> origin(d);
  std::vector<Neighbours<T>> lists(count);
  // In growing parts, so that what the first have found turns most of the rest away.
  Chunk part;
  for (part.count = count; part.first < count; part.first += part.x.rows) {
    part.x = all;
    part.x.data = points + part.first * stride;
    part.x.rows = lesser(count - part.first, greater<int64_t>(kSlabRows, part.first));
    const Pairs pairs{part, all, origin.data(), 1, nullptr, 1, false, sizeof(T) == 8};
    sweep<T>(context, pairs, NeighboursJob<T>{d > 16, lists.data(), count});
  }
  return lists;
}

}  // namespace rbfcs
