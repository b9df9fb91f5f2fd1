// The Lewis update of one row. V is a number, or a vector with one row in each lane.
#pragma once

#include "core/model.h"

namespace rbfcs {

template <class T>
constexpr double kRoundoff = sizeof(T) == 4 ? 0x1p-24 : 0x1p-53;

// The shares of `tol` left to the iteration, and to rounding.
constexpr double kIterationShare = 0.9, kRoundingShare = 0.1;

template <class V>
struct RowTotals {
  V rise{};   // largest tau / v
  V fall{};   // largest v / tau
  V rough{};  // positive if rounding may have spoilt some row's tau
  V mass{};   // sum of the new v
};

// Merges each member's totals into a pass's results.
template <class Team, class T>
RBFCS_HD void merge_totals(Team team, const RowTotals<T>& totals, double mass, double* sums) {
  const double rise = team.max(totals.rise), fall = team.max(totals.fall);
  const double rough = team.max(totals.rough);
  mass = team.sum(mass);
  if (!team.leads()) return;
  sums[kRise] = greater(sums[kRise], rise);
  sums[kFall] = greater(sums[kFall], fall);
  sums[kRough] = greater(sums[kRough], rough);
  sums[kMass] += mass;
}

template <class T>
struct RowRule {
  Mode mode;
  T taper, inverse_rescale, damping, slack, roughness;

  RBFCS_HD explicit RowRule(const Header& header)
      : mode(header.mode),
        taper(T(header.taper)),
        inverse_rescale(T(1 / header.rescale)),
        damping(T(header.damping)),
        slack(T(0.4 * header.tol)),
        roughness(T(kRoundoff<T> / (kRoundingShare * header.tol))) {
    roughness *= roughness;
  }

  RBFCS_HD bool reads_state() const { return mode == Mode::full || mode == Mode::lazy; }

  // The coefficient of a row's outer product while the span is found. Dividing by its length keeps
  // a sentinel from swamping the matrix, and is a better first guess than v = w.
  template <class V>
  RBFCS_HD V spanning(V weight, V square, RowTotals<V>& totals) const {
    const V length = 1 + taper * square;
    totals.mass += weight * lesser(length, V{} + 64);
    return weight / length;
  }

  // Returns the coefficient of y y^T in the next Gram matrix.
  //   weight    w over the group's total; 0 in a lane with no row
  //   square    |p|^2
  //   whitened  |y|^2
  //   terms     sum of the squared products that made y, which sizes its rounding error
  //   state     w / v, updated
  //   score     set to w + tau
  template <class V>
  RBFCS_HD V lewis(V weight, V square, V whitened, V terms, V& state, V& score,
                   RowTotals<V>& totals) const {
    const V one = V{} + 1;
    const auto empty = whitened == 0;
    const V length = empty ? one : root(whitened);
    score = empty ? weight : weight + weight * length;
    weight = empty ? V{} : weight;
    totals.rough = greater(totals.rough, roughness * terms - whitened);

    V before = one, after, ratio = one;
    if (mode == Mode::fresh) {
      after = one / length;
    } else {
      before = mode == Mode::start ? inverse_rescale / (1 + taper * square)
                                   : inverse_rescale * state;
      ratio = empty ? one : length * before;
      totals.rise = greater(totals.rise, ratio);
      totals.fall = greater(totals.fall, one / ratio);
      // v <- v ratio^e, by a Pade form. A row's own leverage h slows its plain step by h / 2, so
      // e runs from the damping's value at h = 0 to 2, which is exact, at h = 1.
      const V pull = damping * greater(V{}, one - weight * length * ratio);
      after = (pull * ratio + 1) / (length * (ratio + pull));
    }
    after = greater(after, weight);  // no Lewis weight is above 1
    if (mode == Mode::lazy) after = greater(ratio - 1, 1 - ratio) < slack ? before : after;
    state = after;
    totals.mass += weight / after;
    return weight * (mode == Mode::lazy ? after - before : after);
  }
};

}  // namespace rbfcs
