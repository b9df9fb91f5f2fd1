// Arithmetic on the rows of a Sample, whose padding leaves no loop a remainder.
#pragma once
#include "backend.h"
#include "core/host.h"
#include "cpu/simd.h"

namespace rbfcs {

template <class T>
struct Padded {
  using V = Vector<T, (kVectorBytes < 32 ? kVectorBytes : 32)>;
  static constexpr int kStep = sizeof(V) / sizeof(T);
  static_assert(kSamplePadding % kStep == 0);
  int d;

  // Of term(get), where get(row) is one vector of a row after another.
  template <class Term>
  RBFCS_HD T sum(Term term) const {
    const auto at = [&](int j) { return term([j](const T* row) { return load<V>(row + j); }); };
    V total = at(0);
    int j = kStep;
    if (d > 4 * kStep) {
      V parts[3] = {};
      for (; j + 4 * kStep <= d; j += 4 * kStep) {
        for (int i = 0; i < 3; ++i) parts[i] += at(j + i * kStep);
        total += at(j + 3 * kStep);
      }
      total += parts[0] + (parts[1] + parts[2]);
    }
    for (; j < d; j += kStep) total += at(j);
    return lane_sum(total);
  }

  // out = value(get)
  template <class Value>
  RBFCS_HD void set(T* out, Value value) const {
    for (int j = 0; j < d; j += kStep) {
      store(out + j, value([j](const T* row) { return load<V>(row + j); }));
    }
  }

  RBFCS_HD T square(const T* a, const T* b) const {
    return sum([&](auto get) { return (get(a) - get(b)) * (get(a) - get(b)); });
  }

  // out += share (to - from)
  RBFCS_HD void add_step(T* out, T share, const T* to, const T* from) const {
    set(out, [&](auto get) { return get(out) + share * (get(to) - get(from)); });
  }
};

// Cuts the clusters in `labels` until there are `size`, or none can be cut. Returns how many.
template <class T>
int bisect(const Context& context, const Sample<T>& sample, int64_t size, bool median, uint64_t key,
           int64_t* labels);

}  // namespace rbfcs
