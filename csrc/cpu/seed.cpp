// Clusters a sample: cuts it into twice too many, merges the cheapest pairs, and moves single rows.
//
// Cutting alone leaves natural clusters in pieces. Rows and clusters look only at the nearest few
// centres, so nothing here costs a distance for every row and centre.
#include <numeric>
#include <queue>

#include "cpu/neighbours.h"
#include "cpu/sample.h"

namespace rbfcs {
namespace {

constexpr int kRounds = 6, kQuickSweeps = 4;
constexpr double kEnoughGain = 1e-3;  // share of the cost

template <class T>
class Clusters {
 public:
  Clusters(const Context& context, const Sample<T>& sample, bool median, int count, int64_t* labels)
      : context_(context),
        sample_(sample),
        math_{sample.d},
        median_(median),
        labels_(labels),
        weights_(sample.weights, sample.weights + sample.count),
        count_(count) {
    find_means();
    find_graph();
  }

  int count() const { return count_; }

  // Hartigan's rule, which also counts how a row's move shifts the two means. Where clusters have
  // few rows, that escapes most of the minima that Lloyd's iteration stops in.
  void polish(int rounds) {
    for (int round = 0; round < rounds; ++round) {
      context_.poll();
      if (median_) weigh_for_medians();
      double gain = try_neighbours();
      for (int sweep = 0; sweep < kQuickSweeps; ++sweep) {
        const double more = try_rivals();
        gain += more;
        if (more <= kEnoughGain / 10 * cost_) break;
      }
      if (gain <= kEnoughGain * cost_) break;
    }
    if (!median_) return;
    std::copy_n(sample_.weights, sample_.count, weights_.begin());
    add_masses();
  }

  // Ward's rule. It stops early if no cluster has a neighbour left.
  void merge(int size) {
    std::vector<int> parents(count_),
        next(count_);  // `next` goes round each merged cluster's parts
    std::iota(parents.begin(), parents.end(), 0);
    next = parents;
    const auto find = [&](int c) {
      while (parents[c] != c) c = parents[c] = parents[parents[c]];
      return c;
    };
    using Offer = std::pair<double, int>;  // a negated cost, and a cluster
    const auto cheapest = [&](int c) {
      Offer best{-HUGE_VAL, -1};
      for (int part = next[c];; part = next[part]) {
        for (const Neighbour<T>& near : graph_[part]) {
          if (near.index < 0 || find(near.index) == c) continue;
          const int other = find(near.index);
          const bool unmoved = next[c] == c && next[other] == other && fresh_;
          const double square = unmoved ? near.square : math_.square(mean(c), mean(other));
          const double cost = median_ ? root(greater(square, 0.0)) : square;
          best = std::max(best, {-cost / (1 / masses_[c] + 1 / masses_[other]), other});
        }
        if (part == c) return best;
      }
    };
    std::priority_queue<Offer> queue;
    for (int c = 0; c < count_; ++c) queue.emplace(cheapest(c).first, c);
    for (int left = count_; left > size && !queue.empty();) {
      const int c = queue.top().second;
      queue.pop();
      if (parents[c] != c) continue;
      const auto [offer, other] = cheapest(c);
      if (other < 0) continue;
      if (queue.empty() || offer >= queue.top().first) {
        masses_[c] += masses_[other];
        math_.add_step(mean(c), T(masses_[other] / masses_[c]), mean(other), mean(c));
        parents[other] = c;
        std::swap(next[c], next[other]);
        --left;
      }
      queue.emplace(offer, c);
    }
    std::vector<int> numbers(count_);
    int count = 0;
    for (int c = 0; c < count_; ++c) numbers[c] = parents[c] == c ? count++ : -1;
    for (int64_t i = 0; i < sample_.count; ++i) labels_[i] = numbers[find(int(labels_[i]))];
    count_ = count;
    find_means();
    find_graph();
  }

 private:
  struct Doubt {
    int row, rival;
  };

  T* mean(int64_t cluster) { return means_.data() + cluster * sample_.d; }

  void add_masses() {
    masses_.assign(count_, 0);
    members_.assign(count_, 0);
    for (int64_t i = 0; i < sample_.count; ++i)
      masses_[labels_[i]] += weights_[i], ++members_[labels_[i]];
  }

  void find_means() {
    means_.assign(int64_t(count_) * sample_.d, 0);
    std::vector<double> seen(count_);
    for (int64_t i = 0; i < sample_.count; ++i) {
      T* own = mean(labels_[i]);
      math_.add_step(own, T(weights_[i] / (seen[labels_[i]] += weights_[i])), sample_.row(i), own);
    }
    add_masses();
  }

  void find_graph() {
    graph_ = find_neighbours(context_, means_.data(), count_, sample_.columns, sample_.d);
    fresh_ = true;
  }

  // k-means under w / distance bounds the cost of k-median.
  void weigh_for_medians() {
    for (int64_t i = 0; i < sample_.count; ++i) {
      weights_[i] = root(math_.square(sample_.row(i), mean(labels_[i])));
    }
    const double typical = std::accumulate(weights_.begin(), weights_.end(), 0.0) / sample_.count;
    for (int64_t i = 0; i < sample_.count; ++i) {
      weights_[i] = sample_.weights[i] / (1 + (typical > 0 ? 10 * weights_[i] / typical : 0));
    }
    find_means();
  }

  // For each unit of a row's weight, what its cluster would save without it.
  double saving(int row, double square) const {
    const double mass = masses_[labels_[row]], rest = mass - weights_[row];
    if (median_) return members_[labels_[row]] > 1 && rest > 1e-4 * mass ? square : 0;
    return members_[labels_[row]] > 1 && rest > 1e-4 * mass ? square * mass / rest : 0;
  }

  double price(int row, int cluster, double square) const {
    return median_ ? square : square * masses_[cluster] / (masses_[cluster] + weights_[row]);
  }

  // Returns the gain. The row's old cluster becomes its rival.
  double move_if_cheaper(Doubt& doubt, double saving, double price) {
    if (!(price < saving * (1 - 1e-5))) return 0;
    const int from = int(labels_[doubt.row]), to = doubt.rival;
    const double weight = weights_[doubt.row];
    const T* p = sample_.row(doubt.row);
    math_.add_step(mean(from), T(-weight / (masses_[from] -= weight)), p, mean(from));
    math_.add_step(mean(to), T(weight / (masses_[to] += weight)), p, mean(to));
    --members_[from], ++members_[to];
    labels_[doubt.row] = to, doubt.rival = from;
    fresh_ = false;
    return weight * (saving - price);
  }

  double try_neighbours() {
    // Rows choose a rival side by side, from the means as they stand, and then move in turn.
    std::vector<int> rivals(sample_.count);
    std::vector<T> squares(sample_.count);
    for_rows(context_, sample_.count, 2 * sample_.d + 16, [&](Team, int64_t row) {
      const int own = int(labels_[row]);
      const T* p = sample_.row(row);
      const T square = squares[row] = math_.square(p, mean(own));
      const double saved = saving(int(row), square);
      double least = 1.4 * saved;
      int rival = -1;
      for (const Neighbour<T>& near : graph_[own]) {
        if (near.index < 0 || near.square > 6 * saved) break;  // by the triangle inequality
        const double cost = price(int(row), near.index, math_.square(p, mean(near.index)));
        const bool better = cost < least && near.index != own;
        least = better ? cost : least, rival = better ? near.index : rival;
      }
      rivals[row] = rival;
    });
    doubts_.clear();
    cost_ = 0;
    for (int row = 0; row < sample_.count; ++row) {
      cost_ += weights_[row] * squares[row];
      if (rivals[row] >= 0) doubts_.push_back({row, rivals[row]});
    }
    return try_rivals();
  }

  double try_rivals() {
    double gain = 0;
    for (Doubt& doubt : doubts_) {
      const T* p = sample_.row(doubt.row);
      gain += move_if_cheaper(doubt, saving(doubt.row, math_.square(p, mean(labels_[doubt.row]))),
                              price(doubt.row, doubt.rival, math_.square(p, mean(doubt.rival))));
    }
    return gain;
  }

  const Context& context_;
  const Sample<T> sample_;
  const Padded<T> math_;
  const bool median_;
  int64_t* const labels_;
  std::vector<double> weights_, masses_;
  std::vector<int> members_;
  std::vector<T> means_;
  std::vector<Neighbours<T>> graph_;
  std::vector<Doubt> doubts_;
  int count_;
  double cost_ = 0;
  bool fresh_ = false;  // whether the graph's squares are still those of the means
};

}  // namespace

template <class T>
int seed_clusters(const Context& context, const Sample<T>& sample, int size, bool median,
                  uint64_t key, int64_t* labels) {
  const int count =
      bisect(context, sample, lesser(2 * int64_t(size), sample.count), median, key, labels);
  if (count <= size) return count;
  Clusters<T> clusters(context, sample, median, count, labels);
  clusters.polish(1);
  while (clusters.count() > size) clusters.merge(size);
  clusters.polish(kRounds);
  return size;
}

template int seed_clusters(const Context&, const Sample<float>&, int, bool, uint64_t, int64_t*);
template int seed_clusters(const Context&, const Sample<double>&, int, bool, uint64_t, int64_t*);

}  // namespace rbfcs
