// As much of the CUDA runtime as csrc/cuda uses, on the host. See threads.cpp.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static thread_local  // a block's threads share one host thread

struct dim3 {
  unsigned x;
  constexpr dim3(unsigned x = 1) : x(x) {}
};
inline thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel);
std::uint64_t exchange(unsigned mask, std::uint64_t bits, int gap);

}  // namespace emulator

int __syncthreads_or(int predicate);
void __syncwarp(unsigned mask);
inline void __syncthreads() { __syncthreads_or(0); }
inline void atomicOr(int* target, int bits) { *target |= bits; }

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int gap) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulator::exchange(mask, bits, gap);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
using cudaStream_t = struct CUstream_st*;

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "invalid configuration argument"; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }

inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t) {
  std::memset(to, byte, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                                   cudaStream_t) {
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

template <class Kernel, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, Kernel kernel,
                               Arguments... arguments) {
  static_assert((sizeof(Arguments) + ...) <= 4096, "more parameters than a kernel may have");
  const unsigned blocks = config->gridDim.x, threads = config->blockDim.x;
  if (blocks == 0 || threads == 0 || threads > 1024) return cudaErrorInvalidConfiguration;
  emulator::run_grid(blocks, threads, [&] { kernel(arguments...); });
  return cudaSuccess;
}
