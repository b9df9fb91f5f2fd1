// Counter-based random numbers: a value depends on its key and index, not on who computes it.
#pragma once

#include "core/portable.h"

namespace rbfcs {

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): 128 bits for each counter. W is uint64_t or
// a vector of them, with one 32-bit word in each; `multiply` is the product of the low halves.
template <class W, class Multiply>
RBFCS_HD void philox(uint64_t key, W counter, Multiply multiply, W& first, W& second) {
  W a = counter, b = counter >> 32, c{}, d{};
  uint32_t low = uint32_t(key), high = uint32_t(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const W left = multiply(a, 0xD2511F53u), right = multiply(c, 0xCD9E8D57u);
    a = (right >> 32) ^ b ^ uint64_t(low);
    c = (left >> 32) ^ d ^ uint64_t(high);
    b = right;
    d = left;
    low += 0x9E3779B9u;
    high += 0xBB67AE85u;
  }
  first = (a & 0xffffffffu) | b << 32;
  second = (c & 0xffffffffu) | d << 32;
}

// A bijection in which every input bit moves every output bit (SplitMix64's finaliser).
RBFCS_HD uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
  x = (x ^ x >> 27) * 0x94D049BB133111EBu;
  return x ^ x >> 31;
}

}  // namespace rbfcs
