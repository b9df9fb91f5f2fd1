// What a step decides for one group, before and after it factors the Gram matrix.
#pragma once

#include "backend.h"
#include "core/rounding.h"
#include "core/row_rule.h"

namespace rbfcs {

// Relative error of a Gram matrix summed in blocks.
RBFCS_HD double gram_error(bool precise) {
  return 16 * (precise ? kRoundoff<double> : kRoundoff<float>);
}

// The Gram matrix holds the pending functions only, in order. Drops those that are noise.
template <class Team>
RBFCS_HD void confirm_drops(Team team, const Model& model) {
  for (int k = 0, slot = 0; k < model.width(); ++k) {
    if (model.status()[k] != kPending) continue;
    const bool noise = model.gram(slot)[slot] <= uncertainty(team, model, k).noise;
    ++slot;
    team.sync();
    if (noise && team.leads()) model.status()[k] = kDropped;
  }
  team.sync();
}

template <class Team>
RBFCS_HD int examine_span(Team team, const Model& model, Header& header) {
  const int width = model.width();
  if (header.mode == Mode::confirm) {
    confirm_drops(team, model);
  } else {
    team.each(0, width, [&](int k) {
      model.diagonal()[k] = model.gram(k)[k];
      if (header.mode == Mode::gram) model.energy()[k] = model.gram(k)[k];
    });
    team.sync();
    if (!is_finite(team.sum(0, width, [&](int k) { return model.diagonal()[k]; }))) {
      header.mode = Mode::failed;
      return kFailed;
    }
  }
  header.mass = model.sums[kMass];
  header.finished = header.mode;
  return 0;
}

// A bound on |E|, where the new Gram matrix is I + E: the next pass would move every tau by a
// factor within (1 +- |E|)^(-1/2). |E|^4 is at most the sum of the squared entries of E^2.
template <class Team>
RBFCS_HD double matrix_change(Team team, const Model& model, double unchanged, float* spare) {
  const int width = model.width();
  const double unit = 1 / model.header().tol;  // in which float32 is fine enough for a bound
  for (int i = 0; i < width; ++i) {
    team.each(0, width, [&](int j) {
      const double entry = model.gram(lesser(i, j))[greater(i, j)];
      spare[i * width + j] =
          float(unit * (i == j && model.status()[i] == kKept ? entry + unchanged - 1 : entry));
    });
  }
  team.sync();
  const double squares = team.sum(0, width, [&](int i) {
    double sum = 0;
    for (int j = 0; j <= i; ++j) {
      const double entry = dot(spare + i * width, spare + j * width, width);
      sum += (i == j ? 1 : 2) * entry * entry;
    }
    return sum;
  });
  return root(root(squares)) / unit;
}

// Exponents from 1 to 2 each cancel one rate of convergence from 0 to 1/2. Dense data has only fast
// rates: two mild steps, and then plain ones to take back their overshoot. What remains after that
// calls for both ends of the range in turn.
RBFCS_HD double damping_at(int64_t step) {
  return step < 2 ? 0.8 : step < 4 ? 1 : step % 2 ? 0.9 : 0.3;
}

// The limit lies between tau * min(tau / v) and tau * max(tau / v) at every row.
template <class Team>
RBFCS_HD int examine_lewis(Team team, const Model& model, Header& header, bool precise,
                           float* spare) {
  const double* totals = model.sums;
  const bool lazy = header.mode == Mode::lazy;
  const double unchanged = lazy ? 1 : 0;  // the last factor made the old matrix the identity
  const int spoilt = team.sum(0, model.width(), [&](int k) {
    const double entry = model.gram(k)[k] + unchanged;
    return int(!is_finite(entry) || (model.status()[k] == kKept && !(entry > 0)));
  });
  if (spoilt || !is_finite(totals[kMass]) || totals[kRough] > 0) {
    header.mode = precise && !lazy ? Mode::failed : Mode::fresh;
    return header.mode == Mode::failed ? kFailed : kAgain | kNeedsDouble;
  }
  header.ratio = 1 + totals[kRise];
  const bool certain =
      (lazy || header.mode == Mode::full) && header.drift <= 0.5 * kRoundingShare * header.tol;
  const double error = greater(totals[kRise], 1 / (1 - totals[kFall]) - 1);
  const double allowed = kIterationShare * header.tol;
  // Beyond a few columns the bound costs enough to be found only where it may well hold.
  const bool hopeful = header.mode != Mode::fresh && error < 8 * allowed;
  const bool near = totals[kStray] < allowed && !(certain && error <= allowed) &&
                    (hopeful || model.width() <= 24);
  const double change = spare && near ? matrix_change(team, model, unchanged, spare) : 1;
  // The next pass's certificate, foreseen, bounds this pass's scores. The l1-SVD needs the ratios.
  const bool foreseen = header.basis == Basis::lifted && change < 1 &&
                        (1 - totals[kStray]) * (1 - change) * (1 + allowed) >= 1;
  if (header.rank == 0 || (certain && (error <= allowed || foreseen))) {
    header.mode = Mode::done;
    return 0;
  }

  // If the next pass is likely to be the last, it need not sum any row that would pass its test.
  // Wide rows are worth skipping at some risk of one more pass. The share falls if progress stalls.
  const double share = totals[kStray] + change / 3 < allowed ? 0.99
                       : model.width() > 130                 ? 0.7
                                                             : 0.33;
  header.slack = (header.steps < 8 ? share : 0.25) * allowed / (1 + allowed);
  header.rescale = header.rank / totals[kMass];
  const double inverse = 1 / header.rescale;
  team.sync();
  for (int k = 0; k < model.width(); ++k) {
    double* g = model.gram(k);
    team.each(k, model.width(), [&](int c) { g[c] *= inverse; });
  }
  team.sync();
  team.each(0, model.width(), [&](int k) {
    // The shift keeps a matrix that one row has swamped positive definite.
    model.diagonal()[k] = model.gram(k)[k] + unchanged * inverse;
    model.gram(k)[k] = model.diagonal()[k] * (1 + gram_error(precise));
  });
  header.weakest = 1;
  header.finished = header.mode;
  return 0;
}

// Tests the pass just made. Sets `finished` if the group goes on to be factored and concluded.
// `spare` has room for a square matrix, or is null where matrix_change is too loose to be worth it.
template <class Team>
RBFCS_HD int examine(Team team, const Model& model, bool spanning, bool precise, float* spare) {
  Header header = model.header();  // every member decides alike, on its own copy
  header.finished = Mode::done;
  int report = 0;
  if (takes_part(header.mode, spanning)) {
    report = spanning ? examine_span(team, model, header)
                      : examine_lewis(team, model, header, precise, spare);
  }
  team.sync();
  if (team.leads()) model.header() = header;
  team.sync();
  return report;
}

template <class Team>
RBFCS_HD int conclude_span(Team team, const Model& model, Header& header, bool can_confirm) {
  const auto count = [&](double status) {
    return team.sum(0, model.width(), [&](int k) { return int(model.status()[k] == status); });
  };
  if (count(kPending) > 0) {
    header.mode = can_confirm && header.finished == Mode::gram ? Mode::confirm : Mode::span;
    return kAgain;
  }
  header.rank = count(kKept);
  header.rescale = header.rank > 0 ? header.rank / header.mass : 1;
  const double stretch = root(header.rescale);
  for (int k = 0; k < model.width(); ++k) {
    double* f = model.factor(k);
    team.each(0, k + 1, [&](int c) { f[c] *= stretch; });
  }
  header.mode = Mode::start;
  header.damping = damping_at(0);
  return 0;
}

template <class Team>
RBFCS_HD int conclude_lewis(Team team, const Model& model, Header& header, bool precise) {
  const double change = team.max(0, model.width(), [&](int k) {
    const double entry = model.status()[k] == kKept ? model.diagonal()[k] : 1;
    return greater(entry, 1 / entry);
  });
  const double inherited = header.finished == Mode::lazy ? header.drift * change : 0;
  header.drift = (inherited + gram_error(precise)) / header.weakest;
  const bool settled = header.drift * change < 0.01 * header.tol * header.weakest;
  header.mode = settled ? Mode::lazy : Mode::full;
  ++header.steps;
  header.damping = damping_at(header.steps);
  return kAgain;
}

// Sets up the next pass from the new factor.
template <class Team>
RBFCS_HD int conclude(Team team, const Model& model, bool precise, bool can_confirm) {
  Header header = model.header();
  const int report = finds_span(header.finished) ? conclude_span(team, model, header, can_confirm)
                                                 : conclude_lewis(team, model, header, precise);
  double* gain = model.gain();
  team.each(0, model.width(), [&](int c) { gain[c] = 0; });
  for (int k = 0; k < model.width(); ++k) {
    const double* f = model.factor(k);
    if (model.status()[k] == kKept) team.each(0, k + 1, [&](int c) { gain[c] += f[c] * f[c]; });
  }
  team.sync();
  if (team.leads()) model.header() = header;
  return report;
}

}  // namespace rbfcs
