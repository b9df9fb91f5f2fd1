// The costliest clusters of a sample are cut in two, in turn.
#include <numeric>
#include <queue>

#include "core/random.h"
#include "cpu/sample.h"

namespace rbfcs {
namespace {

constexpr int kBins = 32, kSteps = 3;

template <class T>
class Bisector {
 public:
  struct Node {
    Range range;  // of order_
    double mass = 0, squares = 0;
    std::vector<T> mean;
    bool whole = false;  // it could not be cut
  };

  Bisector(const Sample<T>& sample, uint64_t key)
      : sample_(sample),
        d_(sample.d),
        math_{d_},
        key_(key),
        order_(sample.count),
        along_(sample.count) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  std::vector<Node> start(const int64_t* labels) {
    if (!std::is_sorted(labels, labels + sample_.count)) {
      std::stable_sort(order_.begin(), order_.end(),
                       [&](int a, int b) { return labels[a] < labels[b]; });
    }
    std::vector<Node> nodes;
    for (int64_t begin = 0, end = 1; end <= sample_.count; ++end) {
      if (end < sample_.count && labels[order_[end]] == labels[order_[begin]]) continue;
      nodes.push_back(describe({begin, end}));
      begin = end;
    }
    return nodes;
  }

  // Two-means steps from a direction drawn by squared distance, each cut where it saves most.
  bool cut(Node& node, Node& other) {
    const Range range = node.range;
    double left = double(scramble(key_ + range.begin * 0x9E3779B97F4A7C15u + range.end) >> 11) *
                  0x1p-53 * node.squares;
    int chosen = -1;
    for (int64_t i = range.begin; i < range.end && left >= 0; ++i) {
      if (along_[order_[i]] > 0) chosen = order_[i];
      left -= weight(order_[i]) * along_[order_[i]];
    }
    if (chosen < 0) return false;
    const T* mean = node.mean.data();
    std::vector<T> direction(d_);
    T* const towards = direction.data();
    Team{}.each(0, d_, [&, p = row(chosen)](int j) { towards[j] = p[j] - mean[j]; });

    T threshold = 0;
    const double inverse = 1 / node.mass;
    for (int step = 0; step < kSteps; ++step) {
      const T reach = Team{}.max(0, d_, [&](int j) { return std::abs(towards[j]); });
      if (!(reach > 0)) return false;
      Team{}.each(0, d_, [&](int j) { towards[j] /= reach; });
      for (int64_t i = range.begin; i < range.end; ++i) {
        const T* p = row(order_[i]);
        along_[order_[i]] =
            math_.sum([&](auto get) { return (get(p) - get(mean)) * get(towards); });
      }
      // On wide rows the chosen one stands out along its own direction, and would be cut off alone.
      if (step > 0) threshold = best_threshold(node);
      if (step + 1 == kSteps) break;
      std::fill(direction.begin(), direction.end(), 0);
      for (int64_t i = range.begin; i < range.end; ++i) {
        const T share = T(along_[order_[i]] > threshold) * T(weight(order_[i]) * inverse);
        if (d_ <= 32 || share > 0) math_.add_step(towards, share, row(order_[i]), mean);
      }
    }
    int64_t middle = range.begin;
    for (int64_t i = range.begin; i < range.end; ++i) {  // a branch would be mispredicted
      const bool beyond = along_[order_[i]] > threshold;
      std::swap(order_[i], order_[middle]);
      middle += beyond;
    }
    if (middle == range.begin || middle == range.end) return false;
    other = describe({middle, range.end});
    node = describe({range.begin, middle});
    return true;
  }

  void label(const Node& node, int64_t number, int64_t* labels) const {
    for (int64_t i = node.range.begin; i < node.range.end; ++i) labels[order_[i]] = number;
  }

 private:
  const T* row(int index) const { return sample_.row(index); }
  double weight(int index) const { return sample_.weights[index]; }

  // Leaves each row's squared distance from the mean in along_.
  Node describe(Range range) {
    Node node{range, 0, 0, std::vector<T>(d_)};
    T* const mean = node.mean.data();
    const T* first = row(order_[range.begin]);
    for (int64_t i = range.begin; i < range.end; ++i) node.mass += weight(order_[i]);
    const double inverse = 1 / node.mass;
    for (int64_t i = range.begin; i < range.end; ++i) {
      math_.add_step(mean, T(weight(order_[i]) * inverse), row(order_[i]), first);
    }
    Team{}.each(0, d_, [&](int j) { mean[j] += first[j]; });
    for (int64_t i = range.begin; i < range.end; ++i) {
      along_[order_[i]] = math_.square(row(order_[i]), mean);
      node.squares += weight(order_[i]) * along_[order_[i]];
    }
    return node;
  }

  // Among the edges of a histogram, the one that leaves the least variance on its two sides.
  T best_threshold(const Node& node) const {
    T low = 0, high = 0;
    for (int64_t i = node.range.begin; i < node.range.end; ++i) {
      low = lesser(low, along_[order_[i]]);
      high = greater(high, along_[order_[i]]);
    }
    const double unit = (kBins - 0.5) / (double(high) - low);
    if (!is_finite(unit)) return 0;
    double masses[kBins] = {}, sums[kBins] = {};
    for (int64_t i = node.range.begin; i < node.range.end; ++i) {
      const double t = along_[order_[i]];
      const int bin = int((t - low) * unit);
      masses[bin] += weight(order_[i]);
      sums[bin] += weight(order_[i]) * t;
    }
    const double total = std::accumulate(sums, sums + kBins, 0.0);
    double mass = 0, sum = 0, best = 0, threshold = 0;
    for (int bin = 0; bin + 1 < kBins; ++bin) {
      mass += masses[bin];
      sum += sums[bin];
      const double rest = node.mass - mass;
      if (!(masses[bin] > 0 && rest > 1e-12 * node.mass)) continue;
      const double gain = sum * sum / mass + (total - sum) * (total - sum) / rest;
      if (gain > best) best = gain, threshold = low + (bin + 1) / unit;
    }
    return T(threshold);
  }

  Sample<T> sample_;
  int d_;
  Padded<T> math_;
  uint64_t key_;
  std::vector<int> order_;
  std::vector<T> along_;  // by row
};

}  // namespace

template <class T>
int bisect(const Context& context, const Sample<T>& sample, int64_t size, bool median, uint64_t key,
           int64_t* labels) {
  Bisector<T> bisector(sample, key);
  auto nodes = bisector.start(labels);
  std::priority_queue<std::pair<double, int64_t>> queue;
  const auto offer = [&](int64_t index) {
    const auto& node = nodes[index];
    // The root of mass times squares is near the sum of the distances.
    const double cost = median ? root(node.mass * node.squares) : node.squares;
    if (cost > 0 && !node.whole) queue.emplace(cost, index);
  };
  for (size_t index = 0; index < nodes.size(); ++index) offer(index);
  while (int64_t(nodes.size()) < size && !queue.empty()) {
    // Together, all that are costlier than the halves of the first are likely to be.
    std::vector<int64_t> batch;
    int64_t rows = 0;
    for (const double least = queue.top().first / 2; !queue.empty() && queue.top().first >= least &&
                                                     int64_t(nodes.size() + batch.size()) < size;
         queue.pop()) {
      batch.push_back(queue.top().second);
      rows += nodes[batch.back()].range.size();
    }
    decltype(nodes) halves(batch.size());
    for_rows(context, batch.size(), 8 * rows * sample.d / batch.size(), [&](Team, int64_t i) {
      nodes[batch[i]].whole = !bisector.cut(nodes[batch[i]], halves[i]);
    });
    for (size_t i = 0; i < batch.size(); ++i) {
      if (nodes[batch[i]].whole) continue;
      nodes.push_back(std::move(halves[i]));
      offer(batch[i]);
      offer(nodes.size() - 1);
    }
  }
  for (size_t index = 0; index < nodes.size(); ++index) bisector.label(nodes[index], index, labels);
  return int(nodes.size());
}

template int bisect(const Context&, const Sample<float>&, int64_t, bool, uint64_t, int64_t*);
template int bisect(const Context&, const Sample<double>&, int64_t, bool, uint64_t, int64_t*);

}  // namespace rbfcs
