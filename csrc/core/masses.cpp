// Scores to integer masses: the check, the scale and the total.
#include <algorithm>
#include <numeric>

#include "backend.h"
#include "core/alias.h"

namespace rbfcs {

constexpr int64_t kStretch = 4096;

// The largest score of each stretch, or infinity if it has one that is negative or not finite.
template <class T>
std::vector<double> stretch_peaks(const Context& context, const T* scores, int64_t count) {
  const int64_t stretches = divide_up(count, kStretch);
  const Scratch<double> scratch(context, stretches);
  double* peaks = scratch.get();
  for_rows(context, stretches, kStretch, [=] RBFCS_DEVICE(RowTeam team, int64_t stretch) {
    const T* own = scores + stretch * kStretch;
    const T peak = team.max(0, int(lesser(kStretch, count - stretch * kStretch)),
                            [&](int i) { return own[i] >= 0 ? own[i] : T(INFINITY); });
    if (team.leads()) peaks[stretch] = peak;
  });
  return fetch(context, peaks, stretches);
}

template <class T>
int64_t total_mass(const Context& context, const T* scores, const AliasPlan& plan) {
  const int64_t stretches = divide_up(plan.count, kStretch);
  const Scratch<int64_t> scratch(context, stretches);
  int64_t* totals = scratch.get();
  for_rows(context, stretches, kStretch, [=] RBFCS_DEVICE(RowTeam team, int64_t stretch) {
    const T* own = scores + stretch * kStretch;
    const int64_t total = team.sum(0, int(lesser(kStretch, plan.count - stretch * kStretch)),
                                   [&](int i) { return quantise(plan, own[i]); });
    if (team.leads()) totals[stretch] = total;
  });
  const auto all = fetch(context, totals, stretches);
  return std::accumulate(all.begin(), all.end(), int64_t(0));
}

template <class T>
AliasPlan plan_for(const Context& context, const T* scores, int64_t count) {
  const std::vector<double> peaks = stretch_peaks(context, scores, count);
  const auto top = std::max_element(peaks.begin(), peaks.end());
  if (*top == 0 || !is_finite(*top)) return {};

  // The peaks bound the total within a factor kStretch, and do not depend on any order of summing.
  // The bound becomes 2^61 or a little less, in two factors since one could overflow.
  double bound = 0;
  for (const double peak : peaks) bound += peak / *top;
  const int exponent = 59 - ilogb(bound * double(lesser(kStretch, count))) - ilogb(*top);
  AliasPlan plan{count, {ldexp(1.0, exponent / 2), ldexp(1.0, exponent - exponent / 2)}};

  const int64_t total = total_mass(context, scores, plan);
  plan.capacity = divide_up(total, count);
  plan.leftover = plan.capacity * count - total;
  const int64_t start = (top - peaks.begin()) * kStretch;
  const std::vector<T> near = fetch(context, scores + start, lesser(kStretch, count - start));
  plan.largest = start + (std::max_element(near.begin(), near.end()) - near.begin());
  return plan;
}

AliasPlan plan_alias(const Context& context, Floats scores, int64_t count) {
  return visit_floats(scores, [&](auto* typed) { return plan_for(context, typed, count); });
}

void alias_probabilities(const Context& context, Floats scores, const AliasPlan& plan,
                         const int64_t* indices, int64_t count, double* out) {
  for_each(context, count, [=] RBFCS_DEVICE(int64_t i) {
    const int64_t mass = mass_of(plan, scores.get(indices[i]), indices[i]);
    out[i] = double(mass) / double(plan.capacity * plan.count);
  });
}

}  // namespace rbfcs
