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

}  // namespace
}  // namespace rbfcs

PYBIND11_MODULE(passes, module) {
  rbfcs::bind_passes(module);
  rbfcs::bind_training(module);
  rbfcs::bind_fitting(module);
}
