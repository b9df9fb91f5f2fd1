// Backward elimination from a least-squares fit, by downdates of its inverse Gram matrix.
#include <numeric>

#include "backend.h"
#include "core/host.h"
#include "core/lifted_blocks.h"

namespace rbfcs {
namespace {

constexpr int kBatch = 48;  // downdates that wait, to be applied as one matrix product

// A negative weight if there is one, the surest first. Otherwise the one that costs least to lose.
int weakest(const double* weights, const std::vector<double>& variances) {
  int found = -1;
  double least = HUGE_VAL;
  for (int i = 0; i < int(variances.size()); ++i) {
    if (variances[i] == 0) continue;
    const double cost = weights[i] * std::abs(weights[i]) / variances[i];
    if (cost < least) least = cost, found = i;
  }
  return found;
}

}  // namespace

int prune(const Context& context, double* matrix, double* weights, int count, int size,
          int64_t* kept) {
  std::iota(kept, kept + count, 0);
  Block<double> inverse{matrix, count, count, count};
  const ScratchBlock<double> scratch(context, kBatch, count);
  for (bool done = false; !done;) {
    const int width = inverse.cols;
    const Block<double> waiting = scratch.top(kBatch).part(0, kBatch, 0, width);
    std::vector<double> variances(width);  // 0 marks a column that is gone
    for (int i = 0; i < width; ++i) variances[i] = greater(1e-300, inverse.row(i)[i]);
    int made = 0;
    for (; made < kBatch; ++made) {
      const int j = weakest(weights, variances), left = width - made;
      done = j < 0 || left == 1 || (left <= size && weights[j] > 0);
      if (done) break;
      double* column = waiting.row(made);
      for (int i = 0; i < j; ++i) column[i] = inverse.row(i)[j];
      std::copy(inverse.row(j) + j, inverse.row(j) + width, column + j);
      for (int k = 0; k < made; ++k) {
        const double *earlier = waiting.row(k), share = earlier[j];
        Team{}.each(0, width, [&](int i) { column[i] -= share * earlier[i]; });
      }
      const double unit = 1 / root(variances[j]), step = weights[j] * unit;
      double* variance = variances.data();
      Team{}.each(0, width, [&](int i) {
        column[i] *= unit;
        weights[i] -= step * column[i];
        variance[i] = variance[i] == 0 ? 0 : greater(1e-300, variance[i] - column[i] * column[i]);
      });
      variances[j] = 0;
    }

    std::vector<int> alive;
    for (int i = 0; i < width; ++i) {
      if (variances[i] != 0) alive.push_back(i);
    }
    const int left = int(alive.size());
    for (int i = 0; i < left; ++i) {
      weights[i] = weights[alive[i]];
      kept[i] = kept[alive[i]];
      for (int k = 0; k < made; ++k) waiting.row(k)[i] = waiting.row(k)[alive[i]];
      const double* from = inverse.row(alive[i]);
      for (int c = i; c < left; ++c) inverse.row(i)[c] = from[alive[c]];
    }
    inverse = inverse.part(0, left, 0, left);
    if (!done) add_gram(context, -1, waiting.part(0, made, 0, left), inverse);
  }
  return inverse.rows;
}

}  // namespace rbfcs
