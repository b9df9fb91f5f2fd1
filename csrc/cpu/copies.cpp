// Finds equal hashes, in open-addressed tables that each take one share of the hash values.
#include <numeric>

#include "backend.h"
#include "core/alias.h"
#include "core/host.h"

namespace rbfcs {

int64_t first_copies(const Context& context, const uint64_t* hashes, int64_t count,
                     int64_t* firsts) {
  constexpr int kBatch = 512, kAhead = 16;
  const int64_t shares = count < (1 << 15) ? 1 : lesser(context.threads, 8);
  // A slot is 0, or some of a hash's bits above its place plus 1.
  const uint64_t places = ~uint64_t(0) >> __builtin_clzll(count);
  std::vector<int64_t> distinct(shares);
  run_tasks(context, shares, [&](int64_t share) {
    const auto is_mine = [&](int64_t i) {
      return int64_t(high_product(hashes[i], shares)) == share;
    };
    uint64_t size = 16;
    for (int64_t i = 0; i < count; ++i) size += is_mine(i);
    size += lesser<uint64_t>(5 * size, size / 2 + (1 << 17));  // emptier tables are probed less
    const Scratch<uint64_t> table(context, size);
    uint64_t* const slots = table.get();
    clear(context, slots, size);
    const auto home = [&](int64_t i) { return high_product(hashes[i] * shares, size); };
    int64_t mine[kBatch + 1], found = 0;
    for (int64_t begin = 0; begin < count; begin += kBatch) {
      int length = 0;
      for (int64_t i = begin; i < lesser(begin + kBatch, count); ++i)
        mine[length] = i, length += is_mine(i);
      for (int k = -kAhead; k < length; ++k) {
        if (k + kAhead < length) __builtin_prefetch(&slots[home(mine[k + kAhead])]);
        if (k < 0) continue;
        const int64_t i = mine[k];
        const uint64_t tag = (hashes[i] << 32 | hashes[i] >> 32) & ~places;
        uint64_t at = home(i);
        while (slots[at] &&
               ((slots[at] & ~places) != tag || hashes[(slots[at] & places) - 1] != hashes[i])) {
          at = at + 1 < size ? at + 1 : 0;
        }
        if (slots[at]) {
          firsts[i] = int64_t(slots[at] & places) - 1;
        } else {
          slots[at] = tag | (i + 1), ++found;
        }
      }
    }
    distinct[share] = found;
  });
  return std::accumulate(distinct.begin(), distinct.end(), int64_t(0));
}

}  // namespace rbfcs
