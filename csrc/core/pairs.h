// Every query with every row: packs both a block at a time, and has a job use up their meetings.
#pragma once

#include "core/lifted_blocks.h"
#include "core/packer.h"

namespace rbfcs {

// Few enough that a job may sum over them in float32.
constexpr int kSlabRows = 480, kSlabTiles = kSlabRows / kPairRows;

// A key is a square whose last bits are replaced by its row in the slab, so that minima alone keep
// track of both.
template <class T>
using KeyBits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
constexpr int kRowBits = 511;
static_assert(kSlabRows <= kRowBits);
template <class T>
constexpr T kFar = T(1e30);  // infinity would become NaN

// use(half of the panel, keys) for each row of a meeting.
template <class T, class Use>
RBFCS_HD void each_key(const Meeting<T>& meeting, bool by_products, Use use) {
  using V = Lanes<T>;
  using Bits = Lanes<KeyBits<T>>;
  Bits row{};
  for (int tile = 0; tile < meeting.tile_count(); ++tile) {
    V found[2][kPairRows];
    meeting.squares(tile, by_products, found);
    if (tile + 1 == meeting.tile_count()) {
      RBFCS_UNROLL
      for (int i = 0; i < 2 * kPairRows; ++i) {
        found[i % 2][i / 2] = lesser(kFar<T> - V{}, found[i % 2][i / 2]);
      }
    }
    RBFCS_UNROLL
    for (int r = 0; r < kPairRows; ++r, row += 1) {
      RBFCS_UNROLL
      for (int half = 0; half < 2; ++half) {
        use(half, bit_cast<V>((bit_cast<Bits>(found[half][r]) & ~KeyBits<T>(kRowBits)) | row));
      }
    }
  }
}

// One query's records from each slab of a block of rows.
template <class T>
struct Records {
  const T* first;
  int64_t slab_stride, position;
  int slabs;

  RBFCS_HD T at(int slab, int entry) const { return first[slab * slab_stride + entry * kPanel<T>]; }

  RBFCS_HD int64_t position_of(int slab, T key) const {
    return position + int64_t(slab) * kSlabRows + (bit_cast<KeyBits<T>>(key) & kRowBits);
  }
};

// A job has `values` for each row and a `record_size`. job.meet(meeting) fills a record, and
// job.finish(query, records) takes up a query's. Returns whether every coordinate was finite.
template <class T, class Job>
bool sweep(const Context& context, const Pairs& pairs, const Job job) {
  const Range all = group_ranges(context, pairs.rows)[0];
  if (all.size() == 0) return true;
  const Packing packing{int(pairs.queries.cols), job.values};
  const int64_t tile_size = packing.size(), panel_size = packing.values() * kPanel<T>;
  const int64_t most_slabs =
      lesser(divide_up(all.size(), kSlabRows), divide_up(kPairValues, 2 * kSlabRows * tile_size));
  const int64_t record = int64_t(job.record_size) * kPanel<T>;
  // Queries stay in the cache, unless each block of them has to pack all the rows again.
  const int64_t room = most_slabs * kSlabRows < all.size() ? 8 * kPairValues : kPairValues / 2;
  const int64_t most_panels =
      lesser(divide_up(pairs.query_count, kPanel<T>),
             lesser(divide_up(kPairValues, most_slabs * record + 1), divide_up(room, panel_size)));
  const int64_t most_rows = lesser(all.size(), most_slabs * kSlabRows);
  const Scratch<T> query_buffer(context, most_panels * panel_size), pivot(context, packing.d);
  const Scratch<Across<T>> row_buffer(
      context, (divide_up(most_rows + kStrip<T>, kPairRows) + 1) * tile_size);
  const Scratch<T> record_buffer(context, most_slabs * most_panels * record);
  const Scratch<int> overflow(context, 1);
  clear(context, overflow.get(), 1);
  T *const queries = query_buffer.get(), *const records = record_buffer.get();
  Across<T>* const tiles = row_buffer.get();
  const Packer<T> packer{pairs, packing, pivot.get(), overflow.get()};
  packer.find_pivot(context, all);

  for (int64_t query = 0; query < pairs.query_count; query += most_panels * kPanel<T>) {
    const int64_t count = lesser(pairs.query_count - query, most_panels * kPanel<T>);
    const int64_t panels = divide_up(count, kPanel<T>);
    packer.pack_queries(context, query, panels, queries);
    for (int64_t begin = all.begin; begin < all.end; begin += most_rows) {
      const int64_t end = lesser(begin + most_rows, all.end);
      if (query == 0 || most_rows < all.size()) {
        packer.pack_rows(context, {begin, end}, tiles);
      }
      const int slabs = int(divide_up(end - begin, kSlabRows));
      const int64_t work = lesser<int64_t>(end - begin, kSlabRows) * (packing.d + 8);
      for_lanes(context, slabs * panels, work, [=] RBFCS_DEVICE(int64_t item, int lane) {
        const int64_t slab = item / panels, panel = item % panels, first = begin + slab * kSlabRows;
        const int rows = int(lesser<int64_t>(end - first, kSlabRows));
        job.meet(Meeting<T>{
            packing, queries + panel * panel_size + lane, tiles + slab * kSlabTiles * tile_size,
            rows, query + panel * kPanel<T> + lane, first, records + item * record + lane});
      });
      if (record == 0) continue;
      for_each(context, count, [=] RBFCS_DEVICE(int64_t i) {
        const T* first = records + i / kPanel<T> * record + i % kPanel<T>;
        job.finish(query + i, Records<T>{first, panels * record, begin, slabs});
      });
    }
  }
  return fetch(context, overflow.get(), 1)[0] == 0;
}

}  // namespace rbfcs
