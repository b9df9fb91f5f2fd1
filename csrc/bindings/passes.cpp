// Python's way into core/passes.h. Compiled once, and linked with each back end.
#include "bindings/bindings.h"

namespace rbfcs {
namespace {

Context make_context(int threads, int device, std::uintptr_t stream, py::object allocate) {
  Context context{threads, device, reinterpret_cast<void*>(stream), {}, {}};
  context.allocate = [allocate](size_t bytes) {
    const py::gil_scoped_acquire held;
    py::object owner = allocate(bytes);
    void* data = reinterpret_cast<void*>(owner.attr("data_ptr")().cast<std::uintptr_t>());
    return std::shared_ptr<void>(data, [handle = owner.release()](void*) {
      const py::gil_scoped_acquire held_again;
      handle.dec_ref();
    });
  };
  context.poll = [] {
    const py::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  };
  return context;
}

Selection make_selection(int64_t count, const View* order, const View* offsets,
                         const View* weights) {
  return {count, offsets ? offsets->size() - 1 : 1, order ? order->data<int64_t>(count) : nullptr,
          offsets ? offsets->data<int64_t>(2) : nullptr, weights ? weights->matrix() : Matrix{}};
}

// Every group's frame, and then as many of their factors, sums and noises as there is room for.
Model make_model(int d, int64_t groups, const View& state) {
  const Model sizes{d};
  double* const start = state.data<double>(groups * sizes.frame_size());
  int64_t used = 0;
  const auto records = [&](int64_t size) {
    used += groups * size;
    return used <= state.size() ? start + used - groups * size : nullptr;
  };
  return {d, records(sizes.frame_size()), records(sizes.square()), records(sizes.sums_size()),
          records(sizes.noise_size())};
}

void bind_types(py::module_& module) {
  using py::keep_alive;
  const py::module_local local;
  py::class_<View>(module, "View", local).def(py::init<py::capsule>());
  py::class_<Context>(module, "Context", local).def(py::init(&make_context));
  py::class_<Selection>(module, "Selection", local)
      .def(py::init(&make_selection), keep_alive<1, 3>(), keep_alive<1, 4>(), keep_alive<1, 5>());
  py::class_<Chunk>(module, "Chunk", local)
      .def(py::init([](const Selection& rows, const View& x, int64_t first) {
             return Chunk{rows, x.matrix(), first};
           }),
           keep_alive<1, 2>(), keep_alive<1, 3>());
  py::class_<Model>(module, "Model", local).def(py::init(&make_model), keep_alive<1, 4>());
  py::class_<Projection>(module, "Projection", local)
      .def(py::init([](const Chunk& chunk, Model model, const View& functions, bool precise) {
             const int count = int(functions.matrix().rows / chunk.groups);
             const int64_t size = chunk.groups * count * model.width();
             return Projection{chunk, model, functions.data<double>(size), count, precise};
           }),
           keep_alive<1, 2>(), keep_alive<1, 3>(), keep_alive<1, 4>());
  py::class_<AliasPlan>(module, "AliasPlan", local)
      .def_readonly("count", &AliasPlan::count)
      .def_readonly("capacity", &AliasPlan::capacity);
}

void bind_layout(py::module_& module) {
  module.attr("FUSED_WIDTH") = fused_width();
  module.attr("SURVEY_ROWS") = kSurveyRows;
  module.attr("HEADER_SIZE") = kHeaderSize;
  module.attr("PEAKS") = int(kPeaks);
  module.attr("TOTALS") = int(kTotals);
  module.def("record_sizes", [](int d) {
    const Model model{d};
    return py::make_tuple(model.frame_size(), model.square(), model.sums_size(),
                          model.noise_size());
  });
  module.def("load_blas", [](py::function find) {
    load_blas([&](const std::string& name) {
      return reinterpret_cast<void*>(find(name).cast<std::uintptr_t>());
    });
  });
}

void bind_lewis(py::module_& module) {
  const auto samples = [](const Chunk& chunk, const View& sample) {
    return sample.data<double>(chunk.groups * chunk.x.cols * kSurveyRows);
  };
  module.def("survey_pass", [=](const Context& context, const Chunk& chunk, const View& sample) {
    call(survey_pass, context, chunk, samples(chunk, sample));
  });
  module.def("survey_step", [=](const Context& context, const Chunk& chunk, const View& sample,
                                Model model, int basis) {
    call(survey_step, context, chunk, samples(chunk, sample), model, Basis(basis));
  });
  module.def("weigh_groups", [](const Context& context, const Selection& rows, Model model,
                                const View* totals, double tol) {
    call(weigh_groups, context, rows, model, totals ? totals->data<double>(rows.groups) : nullptr,
         tol);
  });
  module.def("noise_pass", [](const Context& context, const Chunk& chunk, Model model) {
    call(noise_pass, context, chunk, model);
  });
  module.def("span_pass",
             [](const Context& context, const Chunk& chunk, Model model, bool precise) {
               call(lewis_pass, context, LewisPass{chunk, model, precise, nullptr, {}});
             });
  module.def("doubt_drops", [](const Context& context, Model model, int64_t groups) {
    call(doubt_drops, context, model, groups);
  });
  module.def("confirm_pass", [](const Context& context, const Chunk& chunk, Model model) {
    call(blas_pass, context, LewisPass{chunk, model, true, nullptr, {}});
  });
  module.def("drops_stand", [](const Context& context, Model model, int64_t groups) {
    return call(drops_stand, context, model, groups);
  });
  module.def("lewis_pass", [](const Context& context, const Chunk& chunk, Model model,
                              const View& state, const View& scores) {
    const Floats own = state.floats(chunk.count);
    call(lewis_pass, context,
         LewisPass{chunk, model, own.wide, own.data, scores.floats(chunk.first + chunk.x.rows)});
  });
  module.def("step",
             [](const Context& context, Model model, int64_t groups, bool spanning, bool precise) {
               return call(lewis_step, context, model, groups, spanning, precise);
             });
}

void bind_rows(py::module_& module) {
  module.def("lift", [](const Context& context, const View& x, const View& out) {
    return call(lift, context, x.matrix(), out.floats(x.size() + 2 * x.matrix().rows));
  });
  module.def("fingerprint", [](const Context& context, const View& x, int64_t first) {
    return call(fingerprint, context, x.matrix(), first);
  });
  module.def("hash_rows", [](const Context& context, const View& x, const View& out) {
    call(hash_rows, context, x.matrix(), out.data<uint64_t>(x.matrix().rows));
  });
  module.def("project", [](const Context& context, const Projection& p, const View& out) {
    call(project, context, p, out.floats(p.chunk.x.rows * p.count));
  });
  module.def("l1_scores", [](const Context& context, const Projection& p, const View& scores) {
    call(l1_scores, context, p, scores.floats(p.chunk.first + p.chunk.x.rows));
  });
  module.def("apply_gram", [](const Context& context, const Projection& p, const View& sums) {
    call(apply_gram, context, p, sums.data<double>(int64_t(p.count) * p.model.width()));
  });
}

void bind_sampling(py::module_& module) {
  module.def("plan_alias", [](const Context& context, const View& scores) {
    return call(plan_alias, context, scores.floats(1), scores.size());
  });
  module.def("build_alias", [](const Context& context, const View& scores, const AliasPlan& plan,
                               const View& table) {
    call(build_alias, context, scores.floats(plan.count), plan, table.data<uint64_t>(plan.count));
  });
  module.def("alias_probabilities",
             [](const Context& context, const View& scores, const AliasPlan& plan,
                const View& indices, const View& out) {
               call(alias_probabilities, context, scores.floats(plan.count), plan,
                    indices.data<int64_t>(0), indices.size(), out.data<double>(indices.size()));
             });
  module.def("draw", [](const Context& context, const View& table, int64_t capacity, uint64_t key,
                        const View& out) {
    call(draw, context, table.data<uint64_t>(1), table.size(), capacity, key, out.data<int64_t>(0),
         out.size());
  });
}

}  // namespace

void bind_passes(py::module_& module) {
  bind_types(module);
  bind_layout(module);
  bind_lewis(module);
  bind_rows(module);
  bind_sampling(module);
  bind_pairs(module);
}

}  // namespace rbfcs
