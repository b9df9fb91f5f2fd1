// Threads that work on one item together: part of a warp, or a whole block.
#pragma once

#include <cuda_runtime.h>

#include "core/portable.h"

namespace rbfcs {

// The operations of cpu/backend.h's Team. Every member calls sum and max, and gets the same value.
template <class Self>
struct Members {
  int rank, size;

  __device__ bool leads() const { return rank == 0; }

  template <class Step>
  __device__ __forceinline__ void each(int begin, int end, Step step) const {
    for (int i = begin + rank; i < end; i += size) step(i);
  }

  template <class Step>
  __device__ __forceinline__ void in_turn(int begin, int end, Step step) const {
    each(begin, end, step);
  }

  template <class Term>
  __device__ __forceinline__ auto sum(int begin, int end, Term term) const {
    decltype(term(0)) own = 0;
    each(begin, end, [&](int i) { own += term(i); });
    return sum(own);
  }

  template <class Term>
  __device__ __forceinline__ auto max(int begin, int end, Term term) const {
    decltype(term(0)) own = 0;
    each(begin, end, [&](int i) { own = greater(own, term(i)); });
    return max(own);
  }

  template <class T>
  __device__ T sum(T own) const {
    return static_cast<const Self*>(this)->merge(own, [](T a, T b) { return a + b; });
  }

  template <class T>
  __device__ T max(T own) const {
    return static_cast<const Self*>(this)->merge(own, [](T a, T b) { return greater(a, b); });
  }
};

// A power of two of neighbouring lanes.
struct RowTeam : Members<RowTeam> {
  unsigned mask;

  __device__ explicit RowTeam(int lanes)
      : Members{int(threadIdx.x) & (lanes - 1), lanes},
        mask(~0u >> (32 - lanes) << (threadIdx.x % 32 - rank)) {}

  __device__ void sync() const { __syncwarp(mask); }

  template <class T, class Merge>
  __device__ T merge(T own, Merge with) const {
    for (int gap = size / 2; gap > 0; gap /= 2) own = with(own, __shfl_xor_sync(mask, own, gap));
    return own;
  }

  // Few enough lanes that each has two steps of this many.
  RBFCS_HD static int lanes_for(int64_t steps) {
    int lanes = 1;
    while (lanes < 32 && 4 * lanes <= steps) lanes *= 2;
    return lanes;
  }
};

// A block of whole warps.
struct Team : Members<Team> {
  __device__ Team() : Members{int(threadIdx.x), int(blockDim.x)} {}

  __device__ void sync() const { __syncthreads(); }

  template <class T, class Merge>
  __device__ T merge(T own, Merge with) const {
    __shared__ T warps[32];
    own = RowTeam(32).merge(own, with);
    if (size == 32) return own;
    if (rank % 32 == 0) warps[rank / 32] = own;
    sync();
    own = warps[0];
    for (int warp = 1; warp < size / 32; ++warp) own = with(own, warps[warp]);
    sync();
    return own;
  }
};

}  // namespace rbfcs
