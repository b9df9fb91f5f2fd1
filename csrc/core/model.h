// The small state of the Lewis iteration: one record for each group.
//
// Rows are lifted to a = [1, p, |p|^2] with p = (x - centre) * scale. Row k of the lower triangular
// factor F is a function f_k = F_k . a, and the kept functions are orthonormal under the current
// row weights, so y = F a is the whitened row and |y| its Lewis weight per unit of weight.
#pragma once

#include "core/portable.h"

namespace rbfcs {

// What the next pass does with a group.
enum class Mode : int64_t {
  gram,     // the Gram matrix of the lifted rows themselves
  confirm,  // the norms of the pending functions alone
  span,     // the Gram matrix of every function not dropped
  start,    // a Lewis step from the weights that found the span
  fresh,    // a Lewis step from a factor whose weights are unknown
  full,     // a Lewis step from the stored weights
  lazy,     // the same, summing only the change from rows still out of tolerance
  done,
  failed,
};

// What a step tells Python, or-ed over the groups.
enum Report : int { kAgain = 1, kNeedsDouble = 2, kFailed = 4 };

// Which of the lifted columns take part.
enum class Basis : int {
  lifted,  // all of them
  linear,  // p alone, not centred: the l1-SVD of the rows as given
  affine,  // 1 and p under the plain weights: principal directions
};

constexpr double kDropped = 0, kPending = 1, kKept = 2;

struct Header {
  // Python reads these four (_model.py).
  double unit;  // 1 / the group's total weight
  double scale;
  double ratio;  // the largest tau / v of the last pass
  double rank;

  double tol;
  double taper;    // the first weights are w (1 + taper |p|^2)
  double shared;   // rounding error common to a row's entries, over that of one entry
  double rescale;  // brings the stored weights to a total of `rank`
  double damping;  // 1 for a plain step, less to over-relax
  double slack;    // a lazy step leaves a row alone while tau / v is this close to 1
  double drift;    // relative error that rounding has left in the factor
  double weakest;  // least pivot of the last factorisation, over its diagonal entry
  double mass;     // of the weights that the span was found with
  int64_t steps;
  Basis basis;
  Mode mode;
  Mode finished;  // the mode whose sums are being factored, or `done` if there is nothing to factor
};

constexpr int kHeaderSize = sizeof(Header) / sizeof(double);
constexpr int kColumnArrays = 6;
constexpr int kMoments = 5;  // of each column's rounding error: see rounding.h

// A pass's results start with these. The first kPeaks combine by maximum, all others by sum.
enum Total : int { kRise, kFall, kStray, kRough, kMass, kTotals, kPeaks = kMass };

struct Model {
  int d = 0;
  double* frames = nullptr;   // header and column arrays
  double* factors = nullptr;  // null where only the frame is needed
  double* sums = nullptr;     // totals, then the upper triangle of a square Gram matrix
  double* noises = nullptr;   // null for integer data

  RBFCS_HD int width() const { return d + 2; }
  RBFCS_HD int64_t square() const { return int64_t(width()) * width(); }
  RBFCS_HD int64_t frame_size() const { return kHeaderSize + int64_t(kColumnArrays) * width(); }
  RBFCS_HD int64_t sums_size() const { return kTotals + square(); }
  RBFCS_HD int64_t noise_size() const { return int64_t(kMoments) * d; }

  // The same model, starting at another group.
  RBFCS_HD Model operator[](int64_t group) const {
    return {d, frames + group * frame_size(), factors ? factors + group * square() : nullptr,
            sums ? sums + group * sums_size() : nullptr,
            noises ? noises + group * noise_size() : nullptr};
  }

  RBFCS_HD Header& header() const { return *reinterpret_cast<Header*>(frames); }
  RBFCS_HD double* centre() const { return column_array(0); }    // d entries
  RBFCS_HD double* status() const { return column_array(1); }    // kDropped, kPending or kKept
  RBFCS_HD double* roundoff() const { return column_array(2); }  // d entries
  RBFCS_HD double* energy() const { return column_array(3); }  // diagonal of the first Gram matrix
  RBFCS_HD double* diagonal() const { return column_array(4); }  // that of the latest
  RBFCS_HD double* gain() const { return column_array(5); }      // squared norms of F's columns
  RBFCS_HD double* factor(int k = 0) const { return factors + int64_t(k) * width(); }
  RBFCS_HD double* gram(int k = 0) const { return sums + kTotals + int64_t(k) * width(); }

  // Entry of F as passes apply it.
  RBFCS_HD double whitener(int k, int j) const {
    return status()[k] == kDropped ? 0 : factor(k)[j];
  }

 private:
  RBFCS_HD double* column_array(int index) const {
    return frames + kHeaderSize + int64_t(index) * width();
  }
};

RBFCS_HD bool is_used(Basis basis, int column, int width) {
  return column == 0 ? basis != Basis::linear : column < width - 1 || basis == Basis::lifted;
}

RBFCS_HD bool finds_span(Mode mode) { return mode <= Mode::span; }

// Groups that have their span wait for the rest, and converged groups rest.
RBFCS_HD bool takes_part(Mode mode, bool spanning) {
  return mode < Mode::done && finds_span(mode) == spanning;
}

}  // namespace rbfcs
