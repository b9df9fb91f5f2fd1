// A small thread pool, started on first use and again after a fork.
#pragma once

#include "core/passes.h"

namespace rbfcs {

// Runs task(0) to task(count - 1) on up to context.threads threads, the caller's among them. The
// caller polls for an interrupt between its tasks. The first exception stops the rest and is
// rethrown.
void run_tasks(const Context& context, int64_t count, const std::function<void(int64_t)>& task);

}  // namespace rbfcs
