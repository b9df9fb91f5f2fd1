// How much of a function f = z . a could be the rounding of the input: the rank rule.
#pragma once

#include "core/matrix.h"
#include "core/model.h"

namespace rbfcs {

// Half the gap between neighbouring values of a type, relative to their size.
RBFCS_HD double roundoff_of(Dtype dtype) {
  switch (dtype) {
    case Dtype::f16:
      return 0x1p-11;
    case Dtype::bf16:
      return 0x1p-8;
    case Dtype::f32:
      return 0x1p-24;
    case Dtype::f64:
      return 0x1p-53;
    default:
      return 0;
  }
}

template <class V>
RBFCS_HD auto is_whole(V value) {
  const V size = lesser(greater(value, -value), V{} + 0x1p52);
  return (size + 0x1p52) - 0x1p52 == size;
}

// Adds one entry to its column's moments; `p` is the entry centred and scaled.
//
// A whole number is taken to be exact. Past the point where a type holds only whole numbers, that
// says nothing, and the error is taken relative to the centre: scaled-up data then keeps its rank,
// and float32 timestamps keep their differences.
template <class V>
RBFCS_HD void add_moments(V (&moments)[kMoments], V weight, V value, V p, double roundoff,
                          double scale) {
  const V error = value * roundoff;
  const V whole_error = greater(error, -error) >= 1 ? p * roundoff : V{};
  const V e = is_whole(value) ? whole_error : error * scale;
  const V ep = e * p;
  moments[0] += weight * e * e;
  moments[1] += weight * e * ep;
  moments[2] += weight * ep * ep;
  moments[3] += weight * e;
  moments[4] += weight * ep;
}

struct Uncertainty {
  double terms;  // sum over columns of |z_j a_j|^2: what float64 arithmetic errs in proportion to
  double noise;  // a function whose squared norm is no more than this is no direction of the data
};

// Entry j moves f by e (z_j + 2 z_last p_j). Entries err on their own, and also together, as when
// a row is divided by its rounded norm.
template <class Team>
RBFCS_HD Uncertainty uncertainty(Team team, const Model& model, int k) {
  const double* z = model.factor(k);
  const double* energy = model.energy();
  const double terms = team.sum(0, k + 1, [&](int j) { return z[j] * z[j] * energy[j]; });
  double input = 0;
  if (const double* m = model.noises) {
    const int d = model.d, columns = lesser(k, d);
    const double curve = 2 * z[d + 1];
    const double apart = team.sum(0, columns, [&](int j) {
      return z[j + 1] * (z[j + 1] * m[j] + 2 * curve * m[d + j]) + curve * curve * m[2 * d + j];
    });
    const double together = model.header().shared * team.sum(0, columns, [&](int j) {
      return z[j + 1] * m[3 * d + j] + curve * m[4 * d + j];
    });
    input = apart + together * together / energy[0];
  }
  // Below 1e-11 of its terms, float64 cannot evaluate a function to a fraction of a percent.
  return {terms, 16 * input + 1e-22 * terms};
}

}  // namespace rbfcs
