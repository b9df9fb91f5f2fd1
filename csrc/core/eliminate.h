// Gram-Schmidt on the functions in F, carried out on their Gram matrix G = R^T R.
//
// A function whose remainder is too small for G to resolve is left pending. The next pass evaluates
// that remainder on the rows themselves, so two or three passes have the accuracy of a QR
// factorisation, while each is a plain sum over rows.
#pragma once

#include "core/rounding.h"

namespace rbfcs {

// row k -= sum over j in [begin, k) of R[j][k] * row j, in G and in F.
template <class Team>
RBFCS_HD void subtract_pivots(Team team, const Model& model, int begin, int k) {
  const int64_t width = model.width();
  const auto subtract = [&](double* target, const double* rows, int j, int from, int to) {
    const double* r = model.gram(j) + k;
    const double* row = rows + j * width;
    if (j + 4 <= k) {
      const double r0 = r[0], r1 = r[width], r2 = r[2 * width], r3 = r[3 * width];
      team.each(from, to, [&](int c) {
        target[c] -= (r0 * row[c] + r1 * row[width + c]) +
                     (r2 * row[2 * width + c] + r3 * row[3 * width + c]);
      });
    } else {
      const double r0 = r[0];
      team.each(from, to, [&](int c) { target[c] -= r0 * row[c]; });
    }
  };
  for (int j = begin; j < k; j += j + 4 <= k ? 4 : 1) {
    subtract(model.gram(k), model.gram(), j, k, int(width));
    subtract(model.factor(k), model.factor(), j, 0, lesser(j + 4, k));
  }
  team.sync();
}

// Whether function k, with this squared remainder, is a direction of the data.
template <class Team>
RBFCS_HD double judge(Team team, const Model& model, int k, double pivot) {
  const Uncertainty limit = uncertainty(team, model, k);
  const bool first = model.header().finished == Mode::gram;
  const double blur = first ? 1e-14 * limit.terms : 1e-8 * model.diagonal()[k];
  if (pivot + blur <= limit.noise) return kDropped;
  return pivot > greater(limit.noise + blur, 100 * blur) ? kKept : kPending;
}

// Rows [begin, end), from which all earlier pivots have been subtracted already.
// `floor` is the relative error of the Gram matrix in a Lewis step.
template <class Team>
RBFCS_HD void eliminate(Team team, const Model& model, int begin, int end, double floor) {
  Header& header = model.header();
  for (int k = begin; k < end; ++k) {
    double status = model.status()[k], pivot = 1;
    if (status != kDropped) {
      subtract_pivots(team, model, begin, k);
      pivot = model.gram(k)[k];
      if (finds_span(header.finished)) {
        status = judge(team, model, k, pivot);
      } else {
        pivot = greater(pivot, floor * model.diagonal()[k]);
        if (team.leads()) header.weakest = lesser(header.weakest, pivot / model.diagonal()[k]);
      }
    }
    team.sync();
    double *g = model.gram(k), *f = model.factor(k);
    if (status == kKept) {
      const double inverse = 1 / root(pivot);
      team.each(k, model.width(), [&](int c) { g[c] *= inverse; });
      team.each(0, k + 1, [&](int c) { f[c] *= inverse; });
    } else {
      team.each(k, model.width(), [&](int c) { g[c] = 0; });
    }
    if (team.leads()) model.status()[k] = status;
    team.sync();
  }
}

}  // namespace rbfcs
