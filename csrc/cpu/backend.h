// How the shared passes in core/ run on the CPU: a team is one thread, and its loops vectorise.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <vector>

#include "core/blas.h"
#include "cpu/pool.h"

#define RBFCS_DEVICE

namespace rbfcs {

constexpr int64_t kBlockBytes = 64 << 20, kBlockRows = 8192;
constexpr int kCombineWidth = 64, kRowsATeam = 4096, kClusterTeams = 32, kValuesALabel = 32;

struct Team {
  bool leads() const { return true; }
  void sync() const {}

  // No step may depend on another.
  template <class Step>
  RBFCS_HD void each(int begin, int end, Step step) const {
#pragma omp simd
    for (int i = begin; i < end; ++i) step(i);
  }

  // Each member's steps run one after another.
  template <class Step>
  RBFCS_HD void in_turn(int begin, int end, Step step) const {
    for (int i = begin; i < end; ++i) step(i);
  }

  template <class Term>
  RBFCS_HD auto sum(int begin, int end, Term term) const {
    return fold(begin, end, term, [](auto a, auto b) { return a + b; });
  }

  // Of terms that are not negative.
  template <class Term>
  RBFCS_HD auto max(int begin, int end, Term term) const {
    return fold(begin, end, term, [](auto a, auto b) { return greater(a, b); });
  }

  double sum(double own) const { return own; }
  double max(double own) const { return own; }

 private:
  // Independent lanes, since the compiler may not reorder floating-point arithmetic.
  template <class Term, class Merge>
  RBFCS_HD static auto fold(int begin, int end, Term term, Merge merge) {
    using T = decltype(term(0));
    constexpr int kLanes = 128 / sizeof(T);
    T total = 0;
    if (end - begin >= 2 * kLanes) {
      T lanes[kLanes] = {};
      for (; begin + kLanes <= end; begin += kLanes) {
#pragma omp simd
        for (int l = 0; l < kLanes; ++l) lanes[l] = merge(lanes[l], term(begin + l));
      }
      for (int l = 0; l < kLanes / 2; ++l) lanes[l] = merge(lanes[l], lanes[l + kLanes / 2]);
      for (int l = 0; l < kLanes / 4; ++l) lanes[l] = merge(lanes[l], lanes[l + kLanes / 4]);
      for (int l = 0; l < kLanes / 4; ++l) total = merge(total, lanes[l]);
    }
    if (constexpr int kFew = kLanes / 4; end - begin >= 8) {
      T lanes[kFew] = {};
      for (; begin + kFew <= end; begin += kFew) {
#pragma omp simd
        for (int l = 0; l < kFew; ++l) lanes[l] = merge(lanes[l], term(begin + l));
      }
      for (int l = 0; l < kFew / 2; ++l) total = merge(total, merge(lanes[l], lanes[l + kFew / 2]));
    }
    for (; begin < end; ++begin) total = merge(total, term(begin));
    return total;
  }
};

using RowTeam = Team;

// By one member of a team.
inline float dot(const float* a, const float* b, int count) {
  return Team{}.sum(0, count, [&](int i) { return a[i] * b[i]; });
}

// body(team, index) for `count` items of about `work` operations each.
template <class Body>
void for_rows(const Context& context, int64_t count, int64_t work, Body body) {
  // Long tasks keep threads from faulting in the same huge page, and short ones end together.
  const int64_t least = divide_up(1 << 15, work + 8);
  const int64_t each = greater(least, lesser(count / (16 * context.threads), 64 * least));
  run_tasks(context, divide_up(count, each), [&](int64_t task) {
    const Body own = body;  // a local copy, whose captures no store can alias
    for (int64_t i = task * each; i < lesser((task + 1) * each, count); ++i) own(Team{}, i);
  });
}

// The same for items that each go through rows of `width` values.
template <class Body>
void for_walks(const Context& context, int64_t count, int64_t work, int64_t, Body body) {
  for_rows(context, count, work, body);
}

// The same for items that each work on a square matrix of this width.
template <class Body>
void for_teams(const Context& context, int64_t count, int64_t width, Body body) {
  for_rows(context, count, 16 * width * width, body);
}

template <class Body>
void for_each(const Context& context, int64_t count, Body body) {
  for_rows(context, count, 1, [=](Team, int64_t i) { body(i); });
}

// Uninitialised memory, aligned for any vector.
template <class T>
class Scratch {
 public:
  Scratch(const Context&, int64_t count) : data_(operator new(count * sizeof(T), kAlignment)) {
#ifdef MADV_HUGEPAGE  // as NumPy does: faulting in small pages can take longer than the pass
    if (const size_t bytes = count * sizeof(T); bytes >= 4 << 20) {
      madvise(reinterpret_cast<void*>(round_up(intptr_t(get()), 4096)), bytes - 4096,
              MADV_HUGEPAGE);
    }
#endif
  }
  T* get() const { return static_cast<T*>(data_.get()); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(void* data) const { operator delete(data, kAlignment); }
  };
  std::unique_ptr<void, Release> data_;
};

template <class T>
void clear(const Context&, T* data, int64_t count) {
  std::fill_n(data, count, T{});
}

template <class T>
std::vector<T> fetch(const Context&, const T* data, int64_t count) {
  return {data, data + count};
}

template <class T>
Scratch<T> upload(const Context& context, const std::vector<T>& values) {
  Scratch<T> copy(context, values.size());
  std::copy(values.begin(), values.end(), copy.get());
  return copy;
}

inline void raise_flag(int* flag) { __atomic_store_n(flag, 1, __ATOMIC_RELAXED); }

}  // namespace rbfcs
