// The few parts of cuBLAS's C interface in use. Toolkits from wheels have no header for it.
#pragma once

#include <cuda_runtime.h>

namespace rbfcs::cublas {

using Handle = struct Opaque*;
using Status = int;  // 0 for success

enum Operation : int { kPlain = 0, kTransposed = 1 };
enum Fill : int { kLower = 0, kUpper = 1 };
enum Side : int { kLeft = 0, kRight = 1 };
enum Diagonal : int { kNonUnit = 0, kUnit = 1 };

using Create = Status(Handle*);
using Destroy = Status(Handle);
using SetStream = Status(Handle, cudaStream_t);

// cublas<t>gemmStridedBatched
template <class T>
using Gemm = Status(Handle, Operation, Operation, int m, int n, int k, const T* alpha, const T* a,
                    int lda, long long step_a, const T* b, int ldb, long long step_b, const T* beta,
                    T* c, int ldc, long long step_c, int batches);

// cublas<t>trmm_v2. `c` may be `b`.
template <class T>
using Trmm = Status(Handle, Side, Fill, Operation, Diagonal, int m, int n, const T* alpha,
                    const T* a, int lda, const T* b, int ldb, T* c, int ldc);

}  // namespace rbfcs::cublas
