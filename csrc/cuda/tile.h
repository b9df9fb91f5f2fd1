// A tile of rows in shared memory: reading it from the caller's data, and summing its Gram matrix.
#pragma once

#include "backend.h"

namespace rbfcs {

constexpr int kTileRows = 128;  // and threads

// W is the lifted width, padded to an odd multiple of 4. Threads that each read 16 bytes of their
// own float32 row then use different banks.
template <class T, int W>
struct alignas(16) Tile {
  T rows[kTileRows][W];
  T coefficients[kTileRows];

  // Fills columns 1 to d with the centred rows. Neighbouring threads read neighbouring values.
  __device__ __forceinline__ void read(const Chunk& chunk, Model model, int64_t begin, int count) {
    const Matrix& x = chunk.x;
    const double scale = model.header().scale;
    const int d = model.d, thread = threadIdx.x;
    x.visit([&](auto* data) {
      const auto stored = [&](int i) {
        return data + (chunk.row(begin + i) - chunk.first) * x.row_stride;
      };
      if (x.row_stride == 1) {
        if (thread >= count) return;
        const auto* row = stored(thread);
#pragma unroll 4
        for (int j = 0; j < d; ++j) {
          rows[thread][j + 1] = centred<T>(row[j * x.col_stride], model.centre()[j], scale);
        }
      } else if (const int step = kTileRows / d; thread < step * d) {
        const int j = thread % d;
        const double centre = model.centre()[j];
#pragma unroll 4
        for (int i = thread / d; i < count; i += step) {
          rows[i][j + 1] = centred<T>(stored(i)[j * x.col_stride], centre, scale);
        }
      }
    });
  }
};

// Each thread keeps one 4 x 4 block of the upper triangle, summed over one slice of the rows.
template <class T, int W>
class BlockGram {
  static constexpr int kBands = W / 4, kBlocks = kBands * (kBands + 1) / 2;
  static constexpr int kSlices = kTileRows / kBlocks;

 public:
  __device__ BlockGram() : slice_(threadIdx.x / kBlocks) {
    int block = threadIdx.x % kBlocks, band = 0;
    for (; block >= kBands - band; ++band) block -= kBands - band;
    top_ = 4 * band;
    left_ = 4 * (band + block);
  }

  __device__ __forceinline__ void add(const Tile<T, W>& tile, int count) {
    for (int i = slice_; i < count && slice_ < kSlices; i += kSlices) {
      const Four down = four(tile.rows[i] + top_), across = four(tile.rows[i] + left_);
      const T coefficient = tile.coefficients[i];
#pragma unroll
      for (int e = 0; e < 16; ++e) recent_[e] += coefficient * down.at[e / 4] * across.at[e % 4];
    }
    // float32 sums are emptied into float64 before they grow long enough to lose digits.
    if (sizeof(T) == 4 && ++tiles_ % (2 * kSlices) == 0) settle();
  }

  // Adds up the slices in a fixed order. `exchange` has room for one number from each thread.
  __device__ __forceinline__ void store(double* exchange, double* gram, int width) {
    settle();
#pragma unroll
    for (int e = 0; e < 16; ++e) {
      __syncthreads();
      exchange[threadIdx.x] = settled_[e];
      __syncthreads();
      const int k = top_ + e / 4, j = left_ + e % 4;
      if (slice_ > 0 || k > j || j >= width) continue;
      double total = 0;
      for (int slice = 0; slice < kSlices; ++slice)
        total += exchange[slice * kBlocks + threadIdx.x];
      gram[k * width + j] = total;
    }
  }

 private:
  struct alignas(16) Four {
    T at[4];
  };

  __device__ static Four four(const T* from) { return *reinterpret_cast<const Four*>(from); }

  __device__ __forceinline__ void settle() {
#pragma unroll
    for (int e = 0; e < 16; ++e) {
      settled_[e] += recent_[e];
      recent_[e] = 0;
    }
  }

  int slice_, top_, left_, tiles_ = 0;
  T recent_[16] = {};
  double settled_[16] = {};
};

}  // namespace rbfcs
