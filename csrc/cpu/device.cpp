#include "core/passes.h"

namespace rbfcs {

bool is_gpu() { return false; }
void enter(const Context&) {}

}  // namespace rbfcs
