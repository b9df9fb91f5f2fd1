// Draws from an alias table. Draws 2j and 2j + 1 are the two halves of Philox block j.
#include "cpu/simd.h"

#include "backend.h"
#include "core/alias.h"
#include "core/random.h"

namespace rbfcs {

void draw(const Context& context, const uint64_t* table, int64_t size, int64_t capacity,
          uint64_t key, int64_t* out, int64_t count) {
  using W = Vector<uint64_t>;
  constexpr int lanes = kLanes<uint64_t>, kStep = 2 * lanes, kAhead = 64, kTask = 1 << 14;
  run_tasks(context, divide_up(count, kTask), [&](int64_t task) {
    const AliasCode code(size, capacity);
    const int64_t begin = task * kTask, length = lesser<int64_t>(kTask, count - begin);
    W counter;
    for (int l = 0; l < lanes; ++l) counter[l] = begin / 2 + l;
    // A large table misses the cache on every draw, so entries are asked for well before their use,
    // and the wait is spent on the generator.
    uint64_t ring[kAhead];
    for (int64_t i = 0; i < length + kAhead; i += kStep, counter += lanes) {
      uint64_t* randoms = ring + i % kAhead;
      for (int l = 0; l < kStep && i >= kAhead && i - kAhead + l < length; ++l) {
        out[begin + i - kAhead + l] = code.item(randoms[l], table);
      }
      W first, second;
      philox(key, counter, [](W a, uint32_t b) { return low_product(a, b); }, first, second);
      for (int l = 0; l < lanes; ++l) randoms[2 * l] = first[l], randoms[2 * l + 1] = second[l];
      for (int l = 0; l < kStep; ++l) __builtin_prefetch(table + code.bucket(randoms[l]));
    }
  });
}

}  // namespace rbfcs
