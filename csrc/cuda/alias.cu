// Builds the alias table (core/alias.h): one scan, and then each item searches for its own entry.
#include <cub/device/device_scan.cuh>

#include "backend.h"
#include "core/alias.h"

namespace rbfcs {

void scan_in_place(const Context& context, Balance* values, int64_t count) {
  // Older toolkits' CUB takes its count as an int.
  if (CUB_VERSION < 300000 && count > INT32_MAX) {
    throw std::length_error("an alias table of over 2^31 items needs rbfcs built with CUDA 13");
  }
  size_t bytes = 0;
  check(cub::DeviceScan::InclusiveSum(nullptr, bytes, values, values, count, stream_of(context)));
  const Scratch<char> workspace(context, bytes);
  check(cub::DeviceScan::InclusiveSum(workspace.get(), bytes, values, values, count,
                                      stream_of(context)));
}

void build_alias(const Context& context, Floats scores, const AliasPlan& plan, uint64_t* table) {
  const int64_t count = plan.count, capacity = plan.capacity;
  const Scratch<Balance> scratch(context, count);
  Balance* ends = scratch.get();
  for_each(context, count, [=] __device__(int64_t i) {
    ends[i] = balance_of(mass_of(plan, scores.get(i), i), capacity);
  });
  scan_in_place(context, ends, count);

  const AliasCode code(count, capacity);
  for_each(context, count, [=] __device__(int64_t i) {
    int64_t share = mass_of(plan, scores.get(i), i);
    int64_t start = ends[i].deficit - (capacity - share);  // of the deficit that is to be filled
    if (share > capacity) {
      start = ends[i].excess;
      const int64_t last =
          first_where(0, count, [&](int64_t l) { return ends[l].deficit >= start; });
      share = capacity + start - ends[last].deficit;
    }
    const auto fills = [&](int64_t h) { return ends[h].excess > start; };
    table[i] = code.entry(share, share == capacity ? i : first_where(0, count, fills));
  });
}

}  // namespace rbfcs
