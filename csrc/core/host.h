// Operations that only the CPU back ends have: their data is small, or is needed on the host.
#pragma once

#include "core/passes.h"

namespace rbfcs {

// One epoch of choice by credit. Items are in order of class, and each class has a quota.
struct CreditRound {
  int64_t classes;
  const int64_t *sizes, *quotas;
  const float* scores;    // with mean 1 in each class
  const float* priority;  // null without feedback
  double floor;           // the share of the chances that follows the scores alone
  float* credit;
  uint64_t key;
};
// Writes the chosen items, ascending, and their chances.
void take_by_credit(const Context& context, const CreditRound& round, int64_t* items,
                    float* chances);

// Drops variables from a least-squares fit, refitting the rest, until at most `size` are left and
// all are positive. `matrix` has the upper triangle of the inverse Gram matrix, and is used up.
// Returns how many are left; their numbers start `kept`, and their values `weights`.
int prune(const Context& context, double* matrix, double* weights, int count, int size,
          int64_t* kept);

// For each hash that came before, writes the first place that has it. Returns how many differ.
int64_t first_copies(const Context& context, const uint64_t* hashes, int64_t count,
                     int64_t* firsts);

// Rows in memory, already centred and scaled, and padded with zeros to a multiple of this.
constexpr int kSamplePadding = 8;
template <class T>
struct Sample {
  const T* points;
  const double* weights;
  int64_t count;
  int d, columns;  // with and without the padding

  const T* row(int64_t index) const { return points + index * d; }
};

// Turns the clusters in `labels` into `size` good ones, or fewer if no more can be cut. Returns how
// many. None is empty.
template <class T>
int seed_clusters(const Context& context, const Sample<T>& sample, int size, bool median,
                  uint64_t key, int64_t* labels);

// Takes the first row, and then the farthest from those taken, until there are `size` or none is
// farther than `enough`. Returns how many. `left` gets the farthest that remains. Both are squares.
template <class T>
int64_t traverse(const Context& context, const Sample<T>& sample, int64_t size, double enough,
                 int64_t* chosen, double* left);

// Shuffles two arrays alike.
void shuffle(const Context& context, uint64_t key, int64_t* items, float* weights, int64_t count);

}  // namespace rbfcs
