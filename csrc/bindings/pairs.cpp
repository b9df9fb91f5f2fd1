// Python's way into the passes over pairs and clusters.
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

void* squares_of(const Pairs& pairs, const View& view, int64_t count) {
  return pairs.precise ? static_cast<void*>(view.data<double>(count)) : view.data<float>(count);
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
    const int64_t count = pairs.query_count;
    return call(nearest, context, pairs,
                Nearest{squares_of(pairs, squares, count), positions.data<int64_t>(count)});
  });
  module.def("assign",
             [](const Context& context, const Chunk& chunk, const Pairs& centres, bool by_products,
                const View& labels, const View& squares, const View* rivals, const View* seconds) {
               const int64_t count = chunk.count;
               Nearest out{squares_of(centres, squares, count), labels.data<int64_t>(count), true,
                           by_products};
               if (rivals && seconds) {
                 out.seconds = squares_of(centres, *seconds, count);
                 out.rivals = rivals->data<int64_t>(count);
               }
               return call(assign, context, chunk, centres, out);
             });
  module.def("place_rows", [](const Context& context, const Chunk& chunk, const View& origin,
                              double scale, const View& out) {
    const int64_t width = greater(out.matrix().cols, chunk.x.cols);
    call(place_rows, context, chunk, origin.data<double>(chunk.x.cols), scale,
         out.floats(chunk.count * width), int(width));
  });
  module.def("challenge", [](const Context& context, const Chunk& chunk, const View& centres,
                             double scale, const View& labels, const View& rivals) {
    call(challenge, context, chunk, centres.data<double>(chunk.x.cols), scale,
         labels.data<int64_t>(chunk.count), rivals.data<int64_t>(chunk.count));
  });
  module.def("cluster_sums", [](const Context& context, const Chunk& chunk, const View& labels,
                                const View* previous, const View* squares, const View& origins,
                                double scale, bool median, const View& records) {
    const int64_t count = chunk.count, clusters = origins.matrix().rows, d = chunk.x.cols;
    call(cluster_sums, context,
         ClusterSums{chunk, labels.data<int64_t>(count),
                     previous ? previous->data<int64_t>(count) : nullptr,
                     squares ? squares->data<double>(count) : nullptr, clusters,
                     origins.data<double>(clusters * d), scale, median,
                     records.data<double>(clusters * (kClusterTotals + d))});
  });
}

}  // namespace rbfcs
