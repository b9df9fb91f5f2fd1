// A DLPack capsule as a typed view.
#pragma once

#include <pybind11/pybind11.h>

#include "core/passes.h"

namespace rbfcs {

namespace py = pybind11;

// The view borrows the tensor and leaves the capsule unconsumed, so its producer frees it.
class View {
 public:
  explicit View(py::capsule capsule) : capsule_(std::move(capsule)) {
    const std::string name = capsule_.name() ? capsule_.name() : "";
    const Tensor* tensor = nullptr;
    if (name == "dltensor") {
      tensor = capsule_.get_pointer<Tensor>();
    } else if (name == "dltensor_versioned" && capsule_.get_pointer<Versioned>()->major == 1) {
      tensor = &capsule_.get_pointer<Versioned>()->tensor;
    } else {
      throw py::type_error("expected an unconsumed DLPack capsule of major version 1 or before");
    }
    const int device = tensor->device_type;
    if (is_gpu() ? device != kCuda : device != kCpu && device != kPinned) {
      throw py::type_error("array on another device");
    }
    matrix_.data = static_cast<char*>(tensor->data) + tensor->byte_offset;
    matrix_.dtype = dtype_of(*tensor);
    if (tensor->ndim < 1 || tensor->ndim > 2) throw py::type_error("expected one or two axes");
    const bool vector = tensor->ndim == 1;
    matrix_.rows = tensor->shape[0];
    matrix_.cols = vector ? 1 : tensor->shape[1];
    // Null strides mean row-major. The stride of an axis of length 1 is arbitrary.
    const int64_t* strides = tensor->strides;
    matrix_.col_stride = strides && matrix_.cols > 1 ? strides[1] : 1;
    matrix_.row_stride = strides && matrix_.rows > 1 ? strides[0] : matrix_.cols;
  }

  const Matrix& matrix() const { return matrix_; }
  int64_t size() const { return matrix_.rows * matrix_.cols; }

  // Contiguous data of this type, with room for at least `count` values.
  template <class T>
  T* data(int64_t count) const {
    constexpr Dtype dtype = std::is_same_v<T, float>    ? Dtype::f32
                            : std::is_same_v<T, double> ? Dtype::f64
                                                        : Dtype::i64;
    if (matrix_.dtype != dtype || matrix_.col_stride != 1 || matrix_.row_stride != matrix_.cols ||
        size() < count) {
      throw py::type_error("array of the wrong type, layout or size");
    }
    return static_cast<T*>(const_cast<void*>(matrix_.data));
  }

  Floats floats(int64_t count) const {
    if (matrix_.dtype == Dtype::f64) return {data<double>(count), true};
    return {data<float>(count), false};
  }

 private:
  // The layouts of DLTensor and DLManagedTensorVersioned. A DLManagedTensor starts with a DLTensor.
  struct Tensor {
    void* data;
    std::int32_t device_type, device_id, ndim;
    std::uint8_t code, bits;
    std::uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
  };
  struct Versioned {
    uint32_t major, minor;
    void *manager, *deleter;
    uint64_t flags;
    Tensor tensor;
  };
  enum { kInt = 0, kUInt = 1, kFloat = 2, kBfloat = 4, kBool = 6 };
  enum { kCpu = 1, kCuda = 2, kPinned = 3 };

  static Dtype dtype_of(const Tensor& tensor) {
    constexpr struct {
      int code, bits;
      Dtype dtype;
    } known[] = {{kFloat, 32, Dtype::f32},   {kFloat, 64, Dtype::f64}, {kFloat, 16, Dtype::f16},
                 {kBfloat, 16, Dtype::bf16}, {kBool, 8, Dtype::u8},    {kInt, 8, Dtype::i8},
                 {kInt, 16, Dtype::i16},     {kInt, 32, Dtype::i32},   {kInt, 64, Dtype::i64},
                 {kUInt, 8, Dtype::u8},      {kUInt, 16, Dtype::u16},  {kUInt, 32, Dtype::u32},
                 {kUInt, 64, Dtype::u64}};
    for (const auto& type : known) {
      if (type.code == tensor.code && type.bits == tensor.bits && tensor.lanes == 1)
        return type.dtype;
    }
    throw py::type_error("unsupported element type");
  }

  py::capsule capsule_;
  Matrix matrix_;
};

}  // namespace rbfcs
