// The module of a GPU back end.
#include "bindings/bindings.h"

PYBIND11_MODULE(passes, module) { rbfcs::bind_passes(module); }
