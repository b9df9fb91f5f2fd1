// Every query with every row: packs both a block at a time, and has a job use up their meetings.
#pragma once

#include "core/lifted_blocks.h"
#include "core/meeting.h"

namespace rbfcs {

// Few enough that a job may sum over them in float32.
constexpr int kSlabRows = 480, kSlabTiles = kSlabRows / kPairRows;

// One query's records from each slab of a block of rows.
template <class T>
struct Records {
  const T* first;
  int64_t slab_stride, position;
  int slabs;

  RBFCS_HD T at(int slab, int entry) const { return first[slab * slab_stride + entry * kPanel<T>]; }
};

template <class T>
struct Packer {
  Pairs pairs;
  Packing packing;
  T* pivot;
  int* overflow;

  // The mean of a few rows. It decides only how many tiles can be taken by products.
  void find_pivot(const Context& context, Range range) const {
    const Packer self = *this;
    const int64_t count = lesser<int64_t>(range.size(), 32), step = range.size() / count;
    for_each(context, packing.d, [=] RBFCS_DEVICE(int64_t j) {
      const Chunk& rows = self.pairs.rows;
      double sum = 0;
      for (int64_t i = 0; i < count; ++i)
        sum += rows.x.at(rows.row(range.begin + i * step) - rows.first, j);
      self.pivot[j] = T((sum / count - self.pairs.centre[j]) * self.pairs.scale);
    });
  }

  void pack_queries(const Context& context, int64_t begin, int64_t panels, T* out) const {
    const Packer self = *this;
    for_lanes(context, 2 * panels, 64 * packing.d, [=] RBFCS_DEVICE(int64_t strip, int lane) {
      self.pack_strip(
          begin + strip * kStrip<T> + lane,
          out + strip / 2 * self.packing.values() * kPanel<T> + strip % 2 * kStrip<T> + lane);
    });
  }

  RBFCS_DEVICE void pack_strip(int64_t first, T* out) const {
    using V = Lanes<T>;
    V norm{}, spoilt{};
    const auto row = [&](int lane) {
      return pairs.query_row(lesser(first + lane, pairs.query_count - 1));
    };
    each_column<T>(pairs, row, [&](int j, V placed) {
      const V own = placed - pivot[j];
      store(out + (Packing::kPlaced + j) * kPanel<T>, placed);
      store(out + (packing.pivoted() + j) * kPanel<T>, own);
      norm += own * own;
      spoilt += placed - placed;
    });
    if (any_lane(spoilt != 0)) raise_flag(overflow);
    store(out + Packing::kNorm * kPanel<T>, lesser(T(HUGE_VAL) - V{}, norm));
  }

  // Returns the row's norm.
  RBFCS_DEVICE T pack_row(RowTeam team, const Matrix& x, int64_t row, T* out) const {
    double norm = 0;
    T spoilt = 0;
    x.visit([&](auto* data) {
      team.in_turn(0, packing.d, [&](int j) {
        const auto value = data[row * x.row_stride + j * x.col_stride];
        const T placed = centred<T>(value, pairs.centre[j], pairs.scale), own = placed - pivot[j];
        out[(Packing::kPlaced + j) * kPairRows] = placed;
        out[(packing.pivoted() + j) * kPairRows] = -2 * own;
        norm += double(own) * own;
        spoilt += placed - placed;
      });
    });
    if (spoilt != 0) raise_flag(overflow);
    return T(lesser<double>(HUGE_VAL, team.sum(norm)));
  }

  void pack_rows(const Context& context, Range range, Across<T>* out) const {
    const Packer self = *this;
    const int64_t padded = round_up(range.size(), kPairRows);
    for_rows(context, padded, 4 * packing.d, [=] RBFCS_DEVICE(RowTeam team, int64_t i) {
      const Pairs& pairs = self.pairs;
      const Chunk& rows = pairs.rows;
      const bool real = i < range.size();
      const int64_t row = rows.row(range.begin + (real ? i : 0));
      T* own = out[i / kPairRows * self.packing.size()].row + i % kPairRows;
      const T norm = self.pack_row(team, rows.x, row - rows.first, own);
      if (team.leads()) {
        const T offset = T(!real ? HUGE_VAL : pairs.offsets ? pairs.offsets[row] : 0);
        own[Packing::kNorm * kPairRows] = norm + offset;
        own[Packing::kOffset * kPairRows] = offset;
      }
      team.sync();
      team.in_turn(0, self.packing.value_count, [&](int c) {
        const double weight = rows.weights.data ? rows.weights.at(row, pairs.moments ? 0 : c) : 1;
        T value = real ? T(weight * pairs.weight_scale) : 0;
        if (pairs.moments && c > 0) value *= own[(Packing::kPlaced + c - 1) * kPairRows];
        own[(self.packing.values() + c) * kPairRows] = value;
      });
    });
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
  const Scratch<Across<T>> row_buffer(context, divide_up(most_rows, kPairRows) * tile_size);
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
