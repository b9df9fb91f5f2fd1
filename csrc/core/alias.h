// The alias table's arithmetic, all in integers, so that every back end builds the same table.
//
// Each of the n items has a mass and owns a bucket of `capacity`, the mean mass. Lay the deficits
// of the light items end to end, and likewise the excesses of the heavy ones. A light item's bucket
// is filled by the heavy item in whose excess its deficit starts. A heavy item that gives more than
// its excess that way has its own bucket filled by the next heavy one.
#pragma once

#include "core/passes.h"

namespace rbfcs {

// Rounds up, so that only a zero score has no mass.
RBFCS_HD int64_t quantise(const AliasPlan& plan, double score) {
  return int64_t(score * plan.scale[0] * plan.scale[1]) + (score > 0);
}

// The largest item also takes the leftover, under n units, that makes the total n * capacity.
RBFCS_HD int64_t mass_of(const AliasPlan& plan, double score, int64_t index) {
  return quantise(plan, score) + (index == plan.largest ? plan.leftover : 0);
}

// Running totals of deficit and excess.
struct Balance {
  int64_t deficit, excess;

  RBFCS_HD Balance operator+(Balance other) const {
    return {deficit + other.deficit, excess + other.excess};
  }
};

RBFCS_HD Balance balance_of(int64_t mass, int64_t capacity) {
  return {greater<int64_t>(capacity - mass, 0), greater<int64_t>(mass - capacity, 0)};
}

RBFCS_HD uint64_t high_product(uint64_t a, uint64_t b) {
  return uint64_t(static_cast<unsigned __int128>(a) * b >> 64);
}

// An entry is the owner's share of its bucket, above the index of the item that has the rest.
// A full bucket names its owner.
struct AliasCode {
  uint64_t size, capacity;
  int bits = 0;

  AliasCode(int64_t size, int64_t capacity) : size(size), capacity(capacity) {
    while ((int64_t(1) << bits) < size) ++bits;
  }

  RBFCS_HD uint64_t entry(int64_t share, int64_t alias) const {
    return uint64_t(share) << bits | alias;
  }
  RBFCS_HD uint64_t bucket(uint64_t random) const { return high_product(random, size); }

  // What choosing the bucket left of the random number chooses within it.
  RBFCS_HD int64_t item(uint64_t random, const uint64_t* table) const {
    const uint64_t owner = bucket(random), entry = table[owner];
    const uint64_t alias = entry & ((uint64_t(1) << bits) - 1);
    const uint64_t own = -uint64_t(high_product(random * size, capacity) < entry >> bits);
    return int64_t((owner & own) | (alias & ~own));  // a branch would be mispredicted
  }
};

template <class Use>
auto visit_floats(Floats floats, Use use) {
  return floats.wide ? use(static_cast<const double*>(floats.data))
                     : use(static_cast<const float*>(floats.data));
}

}  // namespace rbfcs
