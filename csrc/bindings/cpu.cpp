// The module of a CPU back end: the passes, and core/host.h.
#include <numeric>

#include "bindings/bindings.h"
#include "core/blas.h"
#include "core/host.h"

namespace rbfcs {
namespace {

void bind_training(py::module_& module) {
  module.def("take_by_credit", [](const Context& context, const View& sizes, const View& quotas,
                                  const View& scores, const View* priority, const View& credit,
                                  double floor, uint64_t key, const View& items,
                                  const View& chances) {
    const int64_t classes = sizes.size(), count = scores.size();
    const CreditRound round{classes,
                            sizes.data<int64_t>(1),
                            quotas.data<int64_t>(classes),
                            scores.data<float>(1),
                            priority ? priority->data<float>(count) : nullptr,
                            floor,
                            credit.data<float>(count),
                            key};
    const int64_t taken = std::accumulate(round.quotas, round.quotas + classes, int64_t{0});
    call(take_by_credit, context, round, items.data<int64_t>(taken), chances.data<float>(taken));
  });
  module.def(
      "shuffle", [](const Context& context, uint64_t key, const View& items, const View& weights) {
        const int64_t count = items.size();
        call(shuffle, context, key, items.data<int64_t>(0), weights.data<float>(count), count);
      });
}

template <class T>
void gram_of(const Context& context, const View& rows, const View& gram) {
  const int count = int(rows.matrix().rows), stride = int(rows.matrix().cols);
  const int width = int(gram.matrix().rows);
  if (width > stride) throw py::type_error("more columns than the rows have");
  call(add_gram<T>, context, 1, Block<T>{rows.data<T>(1), count, width, stride},
       Block<double>{gram.data<double>(int64_t(width) * width), width, width, width});
}

void bind_fitting(py::module_& module) {
  module.def("add_gram", [](const Context& context, const View& rows, const View& gram) {
    (rows.floats(1).wide ? gram_of<double> : gram_of<float>)(context, rows, gram);
  });
  module.def("prune", [](const Context& context, const View& inverse, const View& weights, int size,
                         const View& kept) {
    const int64_t count = weights.size();
    return call(prune, context, inverse.data<double>(count * count), weights.data<double>(1),
                int(count), size, kept.data<int64_t>(count));
  });
}

// use(the points as a Sample of their own type)
template <class Use>
auto with_sample(const View& points, const View* weights, int columns, Use use) {
  const int64_t count = points.matrix().rows;
  const int d = int(points.matrix().cols);
  if (d != round_up(columns, kSamplePadding)) throw py::type_error("rows without their padding");
  const double* own = weights ? weights->data<double>(count) : nullptr;
  return points.floats(1).wide ? use(Sample<double>{points.data<double>(1), own, count, d, columns})
                               : use(Sample<float>{points.data<float>(1), own, count, d, columns});
}

void bind_seeding(py::module_& module) {
  module.attr("SAMPLE_PADDING") = kSamplePadding;
  module.def("first_copies", [](const Context& context, const View& hashes, const View& firsts) {
    const int64_t count = hashes.size();
    return call(first_copies, context, hashes.data<uint64_t>(1), count,
                firsts.data<int64_t>(count));
  });
  module.def("seed_clusters", [](const Context& context, const View& points, int columns,
                                 const View& weights, int size, bool median, uint64_t key,
                                 const View& labels) {
    return with_sample(points, &weights, columns, [&](const auto& sample) {
      int64_t* own = labels.data<int64_t>(sample.count);
      return call(
          [&](const Context& c) { return seed_clusters(c, sample, size, median, key, own); },
          context);
    });
  });
  module.def("traverse", [](const Context& context, const View& points, int columns, double enough,
                            const View& chosen) {
    double left = 0;
    const int64_t count = with_sample(points, nullptr, columns, [&](const auto& sample) {
      int64_t* own = chosen.data<int64_t>(1);
      return call(
          [&](const Context& c) { return traverse(c, sample, chosen.size(), enough, own, &left); },
          context);
    });
    return py::make_tuple(count, left);
  });
}

}  // namespace
}  // namespace rbfcs

PYBIND11_MODULE(passes, module) {
  rbfcs::bind_passes(module);
  rbfcs::bind_training(module);
  rbfcs::bind_fitting(module);
  rbfcs::bind_seeding(module);
}
