#include "backend.h"

namespace rbfcs {

bool is_gpu() {
#ifdef __CUDACC__
  return true;
#else
  return false;  // the tests' emulation, on host memory
#endif
}

// This module has its own copy of the runtime, which may not have seen this thread yet.
void enter(const Context& context) { check(cudaSetDevice(context.device)); }

}  // namespace rbfcs
