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
  V rise{};   // largest tau / v - 1
  V fall{};   // largest 1 - tau / v
  V stray{};  // largest |1 - tau / v| for the new v
  V rough{};  // positive if rounding may have spoilt some row's tau
  V mass{};   // sum of the new v
};

// Merges the members' totals into their task's record.
template <class Team, class T>
RBFCS_HD void store_totals(Team team, const RowTotals<T>& totals, double mass, double* sums) {
  const double rise = team.max(totals.rise), fall = team.max(totals.fall);
  const double stray = team.max(totals.stray), rough = team.max(totals.rough);
  mass = team.sum(mass);
  if (!team.leads()) return;
  sums[kRise] = rise;
  sums[kFall] = fall;
  sums[kStray] = stray;
  sums[kRough] = rough;
  sums[kMass] = mass;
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
        slack(T(header.slack)),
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
  //   length    |y|
  //   terms     sum of the squared products that made y, which sizes its rounding error
  //   state     w / v, updated
  //   score     set to w + tau
  template <class V>
  RBFCS_HD V lewis(V weight, V square, V length, V terms, V& state, V& score,
                   RowTotals<V>& totals) const {
    const V one = V{} + 1;
    score = weight + weight * length;
    totals.rough = greater(totals.rough, roughness * terms - length * length);
    const auto empty = length == 0;  // a zero row of the l1-SVD's matrix
    weight = empty ? V{} : weight;
    length = empty ? one : length;

    if (mode == Mode::fresh) {
      state = greater(one / length, weight);  // no Lewis weight is above 1
      totals.mass += lesser(weight * length, one);
      return weight * state;
    }
    const V before =
        mode == Mode::start ? inverse_rescale / (1 + taper * square) : inverse_rescale * state;
    const V ratio = empty ? one : length * before;
    totals.rise = greater(totals.rise, ratio - 1);
    totals.fall = greater(totals.fall, 1 - ratio);
    // v <- v ratio^e in a Pade form, with e = 2 / (1 + pull). For a row alone in its direction,
    // whose leverage h is 1, e = 2 is exact.
    const V h = weight * length * ratio;
    const V pull = damping * greater(V{}, one - h * h);
    V after = (pull * ratio + 1) / (length * (ratio + pull));
    after = greater(after, weight);
    if (mode == Mode::lazy) after = greater(ratio - 1, 1 - ratio) < slack ? before : after;
    state = after;
    const V stray = empty ? V{} : length * after - 1;
    totals.stray = greater(totals.stray, greater(stray, -stray));
    totals.mass += weight / after;
    return weight * (mode == Mode::lazy ? after - before : after);
  }
};

}  // namespace rbfcs
