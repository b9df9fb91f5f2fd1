// Python's way into the passes over pairs.
#include "bindings/bindings.h"

namespace rbfcs {
namespace {

Pairs make_pairs(const Chunk& rows, const View& queries, const View& centre, double scale,
                 const View* offsets, double weight_scale, bool moments, bool precise) {
  const int64_t d = rows.x.cols;
  if (queries.matrix().cols != d || rows.groups != 1) throw py::type_error("mismatched pairs");
  const double* own = offsets ? offsets->data<double>(rows.first + rows.x.rows) : nullptr;
  return {rows,    queries.matrix(), centre.data<double>(d), scale, own, weight_scale,
          moments, precise};
}

}  // namespace

void bind_pairs(py::module_& module) {
  using py::keep_alive;
  module.attr("MATRIX_PADDING") = kMatrixPadding;
  py::class_<Pairs>(module, "Pairs", py::module_local())
      .def(py::init(&make_pairs), keep_alive<1, 2>(), keep_alive<1, 3>(), keep_alive<1, 4>(),
           keep_alive<1, 6>());
  module.def("kernel_sums", [](const Context& context, const Pairs& pairs, bool laplacian,
                               double rate, const View* shifts, const View& sums) {
    const int64_t count = pairs.queries.rows;
    const Kernel kernel{laplacian, rate, shifts ? shifts->data<double>(count) : nullptr};
    return call(kernel_sums, context, pairs, kernel, sums.data<double>(count * pairs.values()));
  });
  module.def("kernel_matrix", [](const Context& context, const Pairs& pairs, bool laplacian,
                                 double rate, const View& out) {
    const int64_t size = pairs.rows.count * round_up(pairs.queries.rows, kMatrixPadding);
    return call(kernel_matrix, context, pairs, Kernel{laplacian, rate, nullptr}, out.floats(size));
  });
  module.def("nearest", [](const Context& context, const Pairs& pairs, const View& squares,
                           const View& positions) {
    const int64_t count = pairs.queries.rows;
    return call(nearest, context, pairs, squares.floats(count), positions.data<int64_t>(count));
  });
}

}  // namespace rbfcs
