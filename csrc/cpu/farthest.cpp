// Farthest-point traversal of a sample. A row is compared with new centres only while it might
// still be among the farthest, which spares most of the distances.
#include <limits>

#include "cpu/lanes.h"
#include "cpu/sample.h"

namespace rbfcs {
namespace {

// A vector holds one column of several centres.
template <class T>
class Centres {
  using V = Vector<T>;
  static constexpr int lanes = kLanes<T>;

 public:
  explicit Centres(int d) : d_(d) {}

  // A block's spare lanes repeat its latest centre.
  void add(const T* p) {
    if (count_ % lanes == 0) columns_.resize(columns_.size() + d_ * lanes);
    T* block = columns_.data() + columns_.size() - d_ * lanes;
    for (int j = 0; j < d_; ++j)
      std::fill(block + j * lanes + count_ % lanes, block + (j + 1) * lanes, p[j]);
    ++count_;
  }

  // Lowers a row's square by the centres from `seen` on, but no further than to `floor`.
  void lower(const T* p, T floor, T& square, int& seen) const {
    V least = square - V{};
    int block = seen / lanes;
    for (; block * lanes < count_ && !any_lane(least <= floor); ++block) {
      const T* columns = columns_.data() + int64_t(block) * d_ * lanes;
      V sums[4] = {};
      for (int j = 0; j < d_; j += 4) {
        for (int i = 0; i < 4; ++i) {
          const V gap = load<V>(columns + (j + i) * lanes) - p[j + i];
          sums[i] += gap * gap;
        }
      }
      least = lesser(least, (sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
    for (int lane = 0; lane < lanes; ++lane) square = lesser(square, least[lane]);
    seen = lesser(block * lanes, count_);
  }

  int count() const { return count_; }

 private:
  int d_, count_ = 0;
  std::vector<T> columns_;
};

}  // namespace

template <class T>
int64_t traverse(const Context& context, const Sample<T>& sample, int64_t size, double enough,
                 int64_t* chosen, double* left) {
  const Padded<T> math{sample.d};
  Centres<T> centres(int(round_up(sample.columns, 4)));
  std::vector<T> squares(sample.count, T(HUGE_VAL));  // upper bounds
  std::vector<int> seen(sample.count), leaders(sample.count + 1);
  const auto farther = [&](int a, int b) {
    return squares[a] != squares[b] ? squares[a] > squares[b] : a < b;
  };
  const auto choose = [&](int row) {
    chosen[centres.count()] = row;
    centres.add(sample.row(row));
  };
  const int64_t most_leaders = 64 + sample.count / 24;  // kept up to date with each new centre
  choose(0);
  for (T floor = 0;; context.poll()) {
    for_rows(context, sample.count, 2 * sample.d, [&](Team, int64_t row) {
      if (squares[row] > floor) centres.lower(sample.row(row), floor, squares[row], seen[row]);
    });
    auto end = leaders.begin();
    for (int row = 0; row < sample.count; ++row) *end = row, end += squares[row] > floor;
    if (end - leaders.begin() > most_leaders) {
      std::nth_element(leaders.begin(), leaders.begin() + most_leaders, end, farther);
      floor = squares[*(end = leaders.begin() + most_leaders)];
    }
    while (end > leaders.begin()) {
      const int row = *std::min_element(leaders.begin(), end, farther);
      if (centres.count() == size || squares[row] <= enough)
        return *left = squares[row], centres.count();
      choose(row);
      end = std::remove_if(leaders.begin(), end, [&](int other) {
        squares[other] = lesser(squares[other], math.square(sample.row(other), sample.row(row)));
        seen[other] = centres.count();
        return squares[other] <= floor;
      });
    }
    const T most = Team{}.max(0, int(sample.count), [&](int row) { return squares[row]; });
    if (most == 0) return *left = 0, centres.count();
    floor = most > std::numeric_limits<T>::min() ? T(sample.columns > 8 ? 0.8 : 0.6) * most : 0;
  }
}

template int64_t traverse(const Context&, const Sample<float>&, int64_t, double, int64_t*, double*);
template int64_t traverse(const Context&, const Sample<double>&, int64_t, double, int64_t*,
                          double*);

}  // namespace rbfcs
