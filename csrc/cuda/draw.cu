// Draws from an alias table. Draws 2j and 2j + 1 are the two halves of Philox block j.
#include "backend.h"
#include "core/alias.h"
#include "core/random.h"

namespace rbfcs {

void draw(const Context& context, const uint64_t* table, int64_t size, int64_t capacity,
          uint64_t key, int64_t* out, int64_t count) {
  const AliasCode code(size, capacity);
  for_each(context, divide_up(count, 2), [=] __device__(int64_t pair) {
    const auto multiply = [](uint64_t a, uint32_t b) { return uint64_t(uint32_t(a)) * b; };
    uint64_t first, second;
    philox(key, uint64_t(pair), multiply, first, second);
    const int64_t even = code.item(first, table), odd = code.item(second, table);
    out[2 * pair] = even;
    if (2 * pair + 1 < count) out[2 * pair + 1] = odd;
  });
}

}  // namespace rbfcs
