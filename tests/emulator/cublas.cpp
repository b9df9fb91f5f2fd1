// The cuBLAS routines in use, as plain loops with the library's own checks on leading dimensions.
#include "cuda/cublas.h"

#include <algorithm>
#include <vector>

using namespace rbfcs::cublas;

namespace {

constexpr Status kInvalidValue = 7;

template <class T>
T entry(const T* matrix, int stride, Operation operation, long long row, long long col) {
  return operation == kPlain ? matrix[row + col * stride] : matrix[col + row * stride];
}

template <class T>
Status gemm(Handle, Operation on_a, Operation on_b, int m, int n, int k, const T* alpha, const T* a,
            int lda, long long step_a, const T* b, int ldb, long long step_b, const T* beta, T* c,
            int ldc, long long step_c, int batches) {
  if (lda < std::max(1, on_a == kPlain ? m : k) || ldb < std::max(1, on_b == kPlain ? k : n) ||
      ldc < std::max(1, m)) {
    return kInvalidValue;
  }
  for (int batch = 0; batch < batches; ++batch, a += step_a, b += step_b, c += step_c) {
    for (long long j = 0; j < n; ++j) {
      for (int i = 0; i < m; ++i) {
        T sum = 0;
        for (int l = 0; l < k; ++l) sum += entry(a, lda, on_a, i, l) * entry(b, ldb, on_b, l, j);
        T& out = c[i + j * ldc];
        out = *alpha * sum + (*beta == 0 ? 0 : *beta * out);
      }
    }
  }
  return 0;
}

template <class T>
Status trmm(Handle, Side side, Fill fill, Operation on_a, Diagonal diagonal, int m, int n,
            const T* alpha, const T* a, int lda, const T* b, int ldb, T* c, int ldc) {
  if (side != kLeft || diagonal != kNonUnit || std::min({lda, ldb, ldc}) < m) return kInvalidValue;
  const bool lower = (fill == kLower) == (on_a == kPlain);
  for (long long j = 0; j < n; ++j) {
    const std::vector<T> column(b + j * ldb, b + j * ldb + m);
    for (int i = 0; i < m; ++i) {
      T sum = 0;
      for (int l = lower ? 0 : i; l < (lower ? i + 1 : m); ++l)
        sum += entry(a, lda, on_a, i, l) * column[l];
      c[i + j * ldc] = *alpha * sum;
    }
  }
  return 0;
}

Status create(Handle* handle) {
  static char token;
  *handle = reinterpret_cast<Handle>(&token);
  return 0;
}

}  // namespace

// The test fixture looks routines up here, as the product does in the real library.
extern "C" __attribute__((visibility("default"))) void* find_cublas_routine(const char* name) {
  Destroy* destroy = [](Handle) { return 0; };
  SetStream* set_stream = [](Handle, cudaStream_t) { return 0; };
  const std::pair<const char*, void*> routines[] = {
      {"cublasCreate_v2", reinterpret_cast<void*>(create)},
      {"cublasDestroy_v2", reinterpret_cast<void*>(destroy)},
      {"cublasSetStream_v2", reinterpret_cast<void*>(set_stream)},
      {"cublasSgemmStridedBatched", reinterpret_cast<void*>(gemm<float>)},
      {"cublasDgemmStridedBatched", reinterpret_cast<void*>(gemm<double>)},
      {"cublasStrmm_v2", reinterpret_cast<void*>(trmm<float>)},
      {"cublasDtrmm_v2", reinterpret_cast<void*>(trmm<double>)}};
  for (const auto& [known, routine] : routines) {
    if (std::strcmp(known, name) == 0) return routine;
  }
  return nullptr;
}
