// What the CPU's and the GPU's modules share.
#pragma once

#include "bindings/view.h"

namespace rbfcs {

// Runs an operation without the GIL.
template <class Operation, class... Arguments>
auto call(Operation operation, const Context& context, const Arguments&... arguments) {
  const py::gil_scoped_release released;
  enter(context);
  return operation(context, arguments...);
}

void bind_passes(py::module_& module);
void bind_pairs(py::module_& module);  // a part of those

}  // namespace rbfcs
