// Which instruction sets this processor and its operating system support. Built with no such flags.
#include <pybind11/pybind11.h>

PYBIND11_MODULE(features, module) {
  module.def("instruction_sets", [] {
    pybind11::list sets;
    sets.append("baseline");
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) sets.append("avx2");
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
      sets.append("avx512");
    }
#endif
    return sets;
  });
}
