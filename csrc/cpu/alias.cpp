// Builds the alias table (core/alias.h) with no scratch that grows with n.
//
// Each task takes one block's light items, and the heavy items whose excess ends within their
// deficits. It finds those from the blocks' running totals, and merges the two lists.
#include "core/alias.h"
#include "backend.h"

namespace rbfcs {
namespace {

constexpr int kBlock = 2048;

// A block's light or heavy items, and where each one's deficit or excess ends.
struct Items {
  int count = 0;
  int64_t index[kBlock + 1], end[kBlock + 1];
};

template <class T>
class Builder {
 public:
  Builder(const Context& context, const T* scores, const AliasPlan& plan, uint64_t* table)
      : scores_(scores),
        plan_(plan),
        code_(plan.count, plan.capacity),
        table_(table),
        blocks_(divide_up(plan.count, kBlock)),
        each_(lesser<int64_t>(divide_up(blocks_, 4), 32)),
        starts_(blocks_ + 1) {
    for_rows(context, blocks_, 4 * kBlock, [&](Team, int64_t block) {
      Balance sum{};
      for_masses(block, [&](int64_t, int64_t surplus) { sum = sum + balance_of(surplus, 0); });
      starts_[block + 1] = sum;
    });
    for (int64_t block = 0; block < blocks_; ++block) {
      starts_[block + 1] = starts_[block + 1] + starts_[block];
    }
  }

  int64_t tasks() const { return divide_up(blocks_, each_); }

  void run(int64_t task) const {
    const int64_t first = task * each_, last = lesser(first + each_, blocks_);
    const std::unique_ptr<Items> lights(new Items), heavies(new Items);  // not zeroed
    int64_t reached = starts_[first].deficit, heavy_block = -1;
    int h = 0;
    for (int64_t block = first; block < last; ++block) {
      gather_lights(block, *lights);
      if (lights->count == 0) continue;
      for (int l = 0;;) {
        merge(*lights, l, *heavies, h, reached);
        const bool more =
            heavy_block < 0 || starts_[heavy_block + 1].excess < starts_[blocks_].excess;
        if (h < heavies->count || !more) break;
        h = next_heavies(heavy_block, reached, *heavies);
      }
    }
  }

 private:
  template <class Use>
  RBFCS_HD void for_masses(int64_t block, Use use) const {
    const AliasPlan plan = plan_;
    const T* scores = scores_;
    const int64_t begin = block * kBlock, end = lesser(begin + kBlock, plan.count);
    if (plan.largest / kBlock == block) {
      for (int64_t i = begin; i < end; ++i) use(i, mass_of(plan, scores[i], i) - plan.capacity);
    } else {
      for (int64_t i = begin; i < end; ++i) use(i, quantise(plan, scores[i]) - plan.capacity);
    }
  }

  // Also fills every bucket that its owner fills exactly.
  void gather_lights(int64_t block, Items& lights) const {
    int64_t count = 0, end = starts_[block].deficit;
    for_masses(block, [&](int64_t i, int64_t surplus) {
      if (__builtin_expect(surplus == 0, 0)) table_[i] = code_.entry(plan_.capacity, i);
      end -= surplus & surplus >> 63;
      lights.index[count] = i;
      lights.end[count] = end;
      count += surplus < 0;
    });
    lights.count = int(count);
  }

  int64_t first_block_past(int64_t excess) const {
    return first_where(0, blocks_, [&](int64_t b) { return starts_[b + 1].excess > excess; });
  }

  // Loads the next block that has heavy items, and returns the place to go on from. After them
  // stands the next heavy item, which fills the last one's bucket.
  int next_heavies(int64_t& block, int64_t reached, Items& heavies) const {
    const bool starting = block < 0;
    block = first_block_past(starting ? reached : starts_[block + 1].excess);
    int64_t count = 0, end = starts_[block].excess;
    for_masses(block, [&](int64_t i, int64_t surplus) {
      end += surplus & ~(surplus >> 63);
      heavies.index[count] = i;
      heavies.end[count] = end;
      count += surplus > 0;
    });
    heavies.count = int(count);
    int64_t next = heavies.index[count - 1];
    if (const int64_t later = first_block_past(end); later < blocks_) {
      next = later * kBlock;
      while (mass_of(plan_, scores_[next], next) <= plan_.capacity) ++next;
    }
    heavies.index[count] = next;
    return starting
               ? int(first_where(0, count, [&](int64_t h) { return heavies.end[h] > reached; }))
               : 0;
  }

  // Goes on until the heavy items run out, or the light ones do and no more are used up.
  // `reached` is where the deficits filled so far end. Branches here would be mispredicted.
  void merge(const Items& lights, int& light, const Items& heavies, int& heavy,
             int64_t& reached) const {
    const AliasCode code = code_;
    const int64_t capacity = plan_.capacity, light_count = lights.count,
                  heavy_count = heavies.count;
    uint64_t* const table = table_;
    int64_t l = light, h = heavy, at = reached;
    while (l < light_count && h < heavy_count) {
      const int64_t left = heavies.end[h] - at, spent = (left - 1) >> 63;  // all ones if left <= 0
      const auto pick = [&](int64_t yes, int64_t no) { return no ^ ((yes ^ no) & spent); };
      const int64_t owner = pick(heavies.index[h], lights.index[l]);
      const int64_t share = capacity + pick(left, at - lights.end[l]);
      at = pick(at, lights.end[l]);
      h -= spent;
      l += 1 + spent;
      table[owner] = code.entry(share, share == capacity ? owner : heavies.index[h]);
    }
    for (; h < heavy_count && heavies.end[h] <= at; ++h) {
      const int64_t share = capacity + heavies.end[h] - at;
      table[heavies.index[h]] = code.entry(share, heavies.index[h + (share < capacity)]);
    }
    light = int(l), heavy = int(h), reached = at;
  }

  const T* scores_;
  const AliasPlan plan_;
  const AliasCode code_;
  uint64_t* table_;
  const int64_t blocks_, each_;  // in all, and for each task
  std::vector<Balance> starts_;
};

}  // namespace

void build_alias(const Context& context, Floats scores, const AliasPlan& plan, uint64_t* table) {
  visit_floats(scores, [&](auto* typed) {
    const Builder builder(context, typed, plan, table);
    run_tasks(context, builder.tasks(), [&](int64_t task) { builder.run(task); });
  });
}

}  // namespace rbfcs
