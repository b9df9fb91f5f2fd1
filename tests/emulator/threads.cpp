// A block's threads as fibers, each running alone until it has to wait at a barrier.
//
// That is the most uneven schedule that CUDA allows, so a missing barrier gives a wrong result
// rather than a rare one. RBFCS_EMULATOR_ORDER=reverse starts blocks and threads from the last.
#include <cuda_runtime.h>
#include <setjmp.h>
#include <ucontext.h>

#include <cstdlib>
#include <deque>
#include <memory>
#include <stdexcept>
#include <vector>

namespace emulator {
namespace {

constexpr size_t kStackBytes = 64 << 10;

struct Fiber {
  jmp_buf place;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  std::uint64_t offered = 0, received = 0;
  int gap = 0;
};

struct Warp {
  unsigned waiting[32] = {};  // the lanes that have arrived, by the lowest lane of their mask
};

struct Block {
  std::deque<Fiber> fibers;
  std::vector<Warp> warps;
  std::vector<unsigned> ready;  // a stack, so that one warp runs as far ahead as it can
  unsigned finished = 0, waiting = 0;
  int pending_vote = 0, vote = 0;
  bool reversed = false;
  jmp_buf host;
  const std::function<void()>* kernel = nullptr;

  void wake(unsigned first, unsigned count) {
    for (unsigned i = 0; i < count; ++i) ready.push_back(first + (reversed ? i : count - 1 - i));
  }

  [[noreturn]] void run_next() {
    if (ready.empty()) _longjmp(host, 1);
    threadIdx.x = ready.back();
    ready.pop_back();
    _longjmp(fibers[threadIdx.x].place, 1);
  }
};

thread_local Block block;

__attribute__((noinline)) void yield() {
  if (!_setjmp(block.fibers[threadIdx.x].place)) block.run_next();
}

void fiber_main() {
  for (;;) {
    yield();
    (*block.kernel)();
    ++block.finished;
  }
}

// Only starting a fiber needs ucontext, which makes a system call at every switch.
__attribute__((noinline)) void add_fiber() {
  threadIdx.x = unsigned(block.fibers.size());
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {block.fibers.emplace_back().stack.get(), 0, kStackBytes};
  makecontext(&start, fiber_main, 0);
  if (!_setjmp(block.host)) setcontext(&start);
}

__attribute__((noinline)) void run_block(unsigned threads) {
  block.finished = block.waiting = 0;
  block.warps.assign((threads + 31) / 32, {});
  block.wake(0, threads);
  if (!_setjmp(block.host)) block.run_next();
}

}  // namespace

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel) {
  const char* order = std::getenv("RBFCS_EMULATOR_ORDER");
  block.reversed = order && std::strcmp(order, "reverse") == 0;
  block.kernel = &kernel;
  while (block.fibers.size() < threads) add_fiber();
  gridDim = blocks;
  blockDim = threads;
  for (unsigned index = 0; index < blocks; ++index) {
    blockIdx = block.reversed ? blocks - 1 - index : index;
    run_block(threads);
    if (block.finished < threads) {
      block.fibers.clear();
      throw std::runtime_error("emulator: threads wait at a barrier that others never reach");
    }
  }
}

// Masks are runs of neighbouring lanes.
std::uint64_t exchange(unsigned mask, std::uint64_t bits, int gap) {
  const unsigned thread = threadIdx.x, lowest = __builtin_ctz(mask);
  const unsigned first = thread / 32 * 32 + lowest, count = __builtin_popcount(mask);
  block.fibers[thread].offered = bits;
  block.fibers[thread].gap = gap;
  unsigned& waiting = block.warps[thread / 32].waiting[lowest];
  waiting |= 1u << thread % 32;
  if (waiting == mask) {
    waiting = 0;
    for (unsigned t = first; t < first + count; ++t) {
      block.fibers[t].received = block.fibers[t ^ block.fibers[t].gap].offered;
    }
    block.wake(first, count);
  }
  yield();
  return block.fibers[thread].received;
}

}  // namespace emulator

void __syncwarp(unsigned mask) { emulator::exchange(mask, 0, 0); }

int __syncthreads_or(int predicate) {
  emulator::Block& block = emulator::block;
  block.pending_vote |= predicate;
  if (++block.waiting == blockDim.x) {
    block.vote = block.pending_vote;
    block.waiting = block.pending_vote = 0;
    block.wake(0, blockDim.x);
  }
  emulator::yield();
  return block.vote;
}
