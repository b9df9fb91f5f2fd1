// Farthest-point traversal of a sample. A row is compared with new centres only while it might
// still be the farthest, which spares most of the distances.
#include <queue>

#include "backend.h"
#include "core/host.h"

namespace rbfcs {

template <class T>
int64_t traverse(const Context& context, const Sample<T>& sample, int64_t size, double enough,
                 int64_t* chosen, double* left) {
  const int d = sample.d;
  std::vector<T> centres;
  std::vector<int> compared(sample.count);
  std::priority_queue<std::pair<T, int>> bounds;  // negated rows, so that ties go to the first
  for (int row = 0; row < sample.count; ++row) bounds.emplace(T(HUGE_VAL), -row);
  int count = 0;
  *left = 0;
  while (!bounds.empty()) {
    auto [square, row] = bounds.top();
    bounds.pop();
    const T* p = sample.points + int64_t(-row) * d;
    int& seen = compared[-row];
    if (seen < count) {
      // Well below the next bound, or it would be back at the top at once.
      const T next = bounds.empty() ? 0 : T(0.9) * bounds.top().first;
      do {
        const T* centre = centres.data() + int64_t(seen) * d;
        square = lesser(square, Team{}.sum(0, d, [&](int j) {
          return (p[j] - centre[j]) * (p[j] - centre[j]);
        }));
      } while (++seen < count && square >= next);
      if (square > 0) bounds.emplace(square, row);
    } else if (count == size || square <= enough) {
      *left = square;
      break;
    } else {
      chosen[count++] = -row;
      centres.insert(centres.end(), p, p + d);
      if (count % 16 == 0) context.poll();
    }
  }
  return count;
}

template int64_t traverse(const Context&, const Sample<float>&, int64_t, double, int64_t*, double*);
template int64_t traverse(const Context&, const Sample<double>&, int64_t, double, int64_t*,
                          double*);

}  // namespace rbfcs
