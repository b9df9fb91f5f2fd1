// The one way in which kernels start, and device memory. Everything is ordered on the caller's
// stream.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <vector>

#include "core/passes.h"

namespace rbfcs {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) {
    cudaGetLastError();  // clears it, or CUB would report it again after its next launch
    throw std::runtime_error(std::string("CUDA failed: ") + cudaGetErrorString(status));
  }
}

inline cudaStream_t stream_of(const Context& context) {
  return static_cast<cudaStream_t>(context.stream);
}

template <int MostThreads, class Body>
__global__ void __launch_bounds__(MostThreads, 1) run_items(int64_t count, const Body body) {
  for (int64_t item = blockIdx.x; item < count; item += gridDim.x) {
    body(item);
    __syncthreads();  // the next item uses the same shared memory
  }
}

// One block of threads runs body(item) for each item.
template <int MostThreads, class Body>
void launch(const Context& context, int64_t count, Body body, int threads = MostThreads) {
  if (count == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(unsigned(lesser<int64_t>(count, 1 << 16)));
  config.blockDim = dim3(unsigned(threads));
  config.stream = stream_of(context);
  check(cudaLaunchKernelEx(&config, run_items<MostThreads, Body>, count, body));
}

// Uninitialised memory from torch's allocator, which hands it on only to later work on this stream.
template <class T>
class Scratch {
 public:
  Scratch(const Context& context, int64_t count) : data_(context.allocate(count * sizeof(T))) {}
  T* get() const { return static_cast<T*>(data_.get()); }

 private:
  std::shared_ptr<void> data_;
};

template <class T>
void clear(const Context& context, T* data, int64_t count) {
  check(cudaMemsetAsync(data, 0, count * sizeof(T), stream_of(context)));
}

inline void copy_and_wait(const Context& context, void* to, const void* from, size_t bytes,
                          cudaMemcpyKind direction) {
  check(cudaMemcpyAsync(to, from, bytes, direction, stream_of(context)));
  check(cudaStreamSynchronize(stream_of(context)));
  context.poll();
}

template <class T>
std::vector<T> fetch(const Context& context, const T* data, int64_t count) {
  std::vector<T> values(count);
  copy_and_wait(context, values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost);
  return values;
}

template <class T>
Scratch<T> upload(const Context& context, const std::vector<T>& values) {
  Scratch<T> copy(context, values.size());
  copy_and_wait(context, copy.get(), values.data(), values.size() * sizeof(T),
                cudaMemcpyHostToDevice);
  return copy;
}

}  // namespace rbfcs
