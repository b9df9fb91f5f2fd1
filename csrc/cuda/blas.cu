// Matrix products by cuBLAS, which is column-major and so sees the transpose of every block.
#include <map>

#include "backend.h"
#include "cuda/cublas.h"

namespace rbfcs {
namespace {

cublas::Create* create;
cublas::Destroy* destroy;
cublas::SetStream* set_stream;
template <class T>
cublas::Gemm<T>* gemm;
template <class T>
cublas::Trmm<T>* trmm;

void check_cublas(cublas::Status status) {
  if (status != 0) throw std::runtime_error("cuBLAS failed with status " + std::to_string(status));
}

// Our own, in the default math mode, so that torch's TF32 settings cannot reach it.
cublas::Handle handle_for(const Context& context) {
  thread_local std::map<int, std::shared_ptr<cublas::Opaque>> handles;
  auto& handle = handles[context.device];
  if (!handle) {
    cublas::Handle made;
    check_cublas(create(&made));
    handle.reset(made, destroy);
  }
  check_cublas(set_stream(handle.get(), stream_of(context)));
  return handle.get();
}

// Layer l multiplies the blocks that start l * step after a and b, into the l-th block from c on.
template <class T>
void multiply_layers(const Context& context, T alpha, Block<T> a, Block<T> b, T beta, Block<T> c,
                     int layers, int64_t step) {
  const auto operation = [](Block<T> block) {
    return block.flipped ? cublas::kTransposed : cublas::kPlain;
  };
  check_cublas(gemm<T>(handle_for(context), operation(b), operation(a), c.cols, c.rows, a.cols,
                       &alpha, b.data, b.stride, step, a.data, a.stride, step, &beta, c.data,
                       c.stride, int64_t(c.rows) * c.stride, layers));
}

}  // namespace

void load_blas(const std::function<void*(const std::string&)>& find) {
  const auto load = [&](auto& routine, const std::string& name) {
    routine = reinterpret_cast<std::decay_t<decltype(routine)>>(find("cublas" + name));
  };
  load(create, "Create_v2");
  load(destroy, "Destroy_v2");
  load(set_stream, "SetStream_v2");
  load(gemm<float>, "SgemmStridedBatched");
  load(gemm<double>, "DgemmStridedBatched");
  load(trmm<float>, "Strmm_v2");
  load(trmm<double>, "Dtrmm_v2");
}

template <class T>
void multiply(const Context& context, T alpha, Block<T> a, Block<T> b, T beta, Block<T> c) {
  multiply_layers(context, alpha, a, b, beta, c, 1, 0);
}

template <class T>
void whiten(const Context& context, Block<T> factor, Block<T> rows) {
  const T one = 1;
  check_cublas(trmm<T>(handle_for(context), cublas::kLeft, cublas::kUpper, cublas::kTransposed,
                       cublas::kNonUnit, rows.cols, rows.rows, &one, factor.data, factor.stride,
                       rows.data, rows.stride, rows.data, rows.stride));
}

// Band by band of the triangle. Cutting the rows into layers fills the GPU when the band is small,
// and keeps float32 sums short.
template <class T>
void add_gram(const Context& context, int sign, Block<T> rows, Block<double> gram) {
  constexpr int kLayer = 2048;
  const int width = rows.cols, band = lesser(width, width > 1024 ? 512 : 128);
  const int whole = rows.rows / kLayer, layers = int(divide_up(rows.rows, kLayer));
  const Scratch<T> scratch(context, int64_t(layers) * band * round_up(width, 4));
  for (int top = 0; top < width; top += band) {
    const int height = lesser(band, width - top), length = width - top;
    const Block<T> products{scratch.get(), height, length, int(round_up(length, 4))};
    const auto multiply_from = [&](int first, int count, int depth) {
      if (count == 0) return;
      const Block<T> right = rows.part(first * kLayer, depth, top, length);
      multiply_layers<T>(context, sign, right.part(0, depth, 0, height).transposed(), right, 0,
                         products.part(first * height, height, 0, length), count,
                         int64_t(kLayer) * rows.stride);
    };
    multiply_from(0, whole, kLayer);
    multiply_from(whole, layers - whole, rows.rows % kLayer);
    for_each(context, int64_t(height) * length, [=] __device__(int64_t e) {
      const int r = int(e / length), c = int(e % length);
      if (c < r) return;
      double total = 0;
      for (int layer = 0; layer < layers; ++layer) total += products.row(layer * height + r)[c];
      gram.row(top + r)[top + c] += total;
    });
  }
}

RBFCS_INSTANTIATE_BLAS(float)
RBFCS_INSTANTIATE_BLAS(double)

}  // namespace rbfcs
