// The one CUB call in use, on the host.
#pragma once

#include <cuda_runtime.h>

#include <numeric>

#define CUB_VERSION 300000

namespace cub {

struct DeviceScan {
  template <class T>
  static cudaError_t InclusiveSum(void* workspace, size_t& bytes, T* in, T* out, std::int64_t count,
                                  cudaStream_t) {
    bytes = 1;
    if (workspace) std::partial_sum(in, in + count, out);
    return cudaSuccess;
  }
};

}  // namespace cub
