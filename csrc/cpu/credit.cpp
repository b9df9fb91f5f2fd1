// Each item earns its chance as credit; the richest are taken, and pay 1.
#include <numeric>

#include "backend.h"
#include "core/host.h"
#include "core/random.h"

namespace rbfcs {
namespace {

constexpr int64_t kBlock = 1 << 14;

// Uniform in [0, 1), by a 32-bit mixer so that loops vectorise.
RBFCS_HD float jitter(uint32_t x) {
  x = (x ^ x >> 16) * 0x85EBCA6Bu;
  x = (x ^ x >> 13) * 0xC2B2AE35u;
  return float(int((x ^ x >> 16) >> 8)) * 0x1p-24f;
}

class Class {
 public:
  Class(const Context& context, const CreditRound& round, Range items, int64_t quota, float* keys)
      : context_(context),
        items_(items),
        quota_(quota),
        blocks_(divide_up(items.size(), kBlock)),
        scores_(round.scores),
        priority_(round.priority ? round.priority : round.scores),
        credit_(round.credit),
        keys_(keys),
        parts_(blocks_) {
    if (!round.priority) return;
    const double total = sum([&](int64_t at, int size) {
      return Team{}.sum(0, size, [p = priority_ + at](int i) { return p[i]; });
    });
    boost_ = float((1 - round.floor) / round.floor * items.size() / total);
    mass_ /= round.floor;
  }

  void take(uint64_t key, int64_t* chosen, float* chances) {
    fit_scale();
    each_block([&](int64_t block, int64_t at, int size) {
      const uint32_t salt = uint32_t(scramble(key + at));
      float *credit = credit_ + at, *keys = keys_ + at;
      Team{}.each(0, size, [=, chance = chance_from(at)](int i) {
        credit[i] += chance(i);
        keys[i] = credit[i] + jitter(salt + i * 0x9E3779B9u);
      });
      parts_[block] = Team{}.max(0, size, [=](int i) { return std::abs(keys[i]); });
    });
    collect(find_limit(float(*std::max_element(parts_.begin(), parts_.end())) + 1), chosen,
            chances);
  }

 private:
  template <class Body>
  void each_block(Body body) {
    const auto task = [&](int64_t block) {
      const int64_t at = items_.begin + block * kBlock;
      body(block, at, int(lesser(kBlock, items_.end - at)));
    };
    blocks_ == 1 ? task(0) : run_tasks(context_, blocks_, task);
  }

  template <class Term>
  double sum(Term term) {
    each_block([&](int64_t block, int64_t at, int size) { parts_[block] = term(at, size); });
    return std::accumulate(parts_.begin(), parts_.end(), 0.0);
  }

  struct Chance {
    const float *scores, *priority;
    float boost, scale;

    RBFCS_HD float operator()(int i) const {
      return lesser(scale * (scores[i] + boost * priority[i]), 1.0f);
    }
  };
  Chance chance_from(int64_t at) const { return {scores_ + at, priority_ + at, boost_, scale_}; }

  // Newton's method on the total of the capped chances, which is concave in the scale.
  void fit_scale() {
    scale_ = float(quota_ / mass_);
    std::vector<int> full(blocks_);
    for (int step = 0; step < 100; ++step) {
      const double free = sum([&](int64_t at, int size) {
        const Chance chance = chance_from(at);
        full[(at - items_.begin) / kBlock] =
            Team{}.sum(0, size, [=](int i) { return int(chance(i) == 1); });
        return Team{}.sum(0, size, [=](int i) { return chance(i) == 1 ? 0 : chance(i); });
      });
      const double left = quota_ - std::accumulate(full.begin(), full.end(), 0.0);
      if (left <= free || free == 0) return;
      scale_ *= float(left / free);
      // Convergence is quadratic, and what remains would be shared equally among all the items.
      if (left < 1.001 * free) return;
    }
  }

  int64_t count_above(float limit) {
    return int64_t(sum([&](int64_t at, int size) {
      return Team{}.sum(0, size, [=, keys = keys_ + at](int i) { return int(keys[i] > limit); });
    }));
  }

  // A limit that has `quota_` keys above it, or failing that, with ties at it to make up the rest.
  float find_limit(float reach) {
    float low = -reach, high = reach, guess = 1;  // credits total 0, so about the quota reach 1
    double above_low = items_.size(), above_high = 0;
    for (int step = 0;; ++step) {
      const int64_t count = count_above(guess);
      if (count == quota_) return guess;
      (count > quota_ ? low : high) = guess;
      (count > quota_ ? above_low : above_high) = count;
      const double share = (above_low - quota_) / (above_low - above_high);
      guess = low + (high - low) * float(step % 3 == 2 ? 0.5 : share);
      if (step == 0) guess = 1 + 4.0f * (count - quota_) / (quota_ + 1);
      if (!(low < guess && guess < high)) guess = low + (high - low) / 2;
      if (!(low < guess && guess < high)) break;
    }
    int64_t missing = quota_ - count_above(high);
    for (int64_t i = items_.begin; missing > 0; ++i) {
      if (keys_[i] > low && keys_[i] <= high) keys_[i] = reach + 1, --missing;
    }
    count_above(high);
    return high;
  }

  // `parts_` holds each block's count above the limit.
  void collect(float limit, int64_t* chosen, float* chances) {
    std::vector<double> firsts(blocks_);
    std::exclusive_scan(parts_.begin(), parts_.end(), firsts.begin(), 0.0);
    each_block([&](int64_t block, int64_t at, int) {
      const int64_t first = int64_t(firsts[block]), end = first + int64_t(parts_[block]);
      const float* keys = keys_;
      for (int64_t slot = first, i = at; slot < end; ++i) {
        chosen[slot] = i;
        slot += keys[i] > limit;
      }
      const Chance chance = chance_from(at);
      for (int64_t slot = first; slot < end; ++slot) {
        credit_[chosen[slot]] -= 1;
        chances[slot] = chance(int(chosen[slot] - at));
      }
    });
  }

  const Context& context_;
  Range items_;
  int64_t quota_, blocks_;
  const float *scores_, *priority_;
  float *credit_, *keys_;
  std::vector<double> parts_;  // one for each block
  double mass_ = double(items_.size());
  float boost_ = 0, scale_ = 0;
};

}  // namespace

void take_by_credit(const Context& context, const CreditRound& round, int64_t* items,
                    float* chances) {
  std::vector<int64_t> starts(round.classes + 1), firsts(round.classes + 1);
  std::partial_sum(round.sizes, round.sizes + round.classes, starts.begin() + 1);
  std::partial_sum(round.quotas, round.quotas + round.classes, firsts.begin() + 1);
  const Scratch<float> keys(context, starts.back());
  const auto take = [&](int64_t c) {
    if (round.quotas[c] == 0) return;
    Class(context, round, {starts[c], starts[c + 1]}, round.quotas[c], keys.get())
        .take(round.key, items + firsts[c], chances + firsts[c]);
  };
  // Small classes run side by side, and a large one's blocks do.
  for_rows(context, round.classes, starts.back() / round.classes, [&](Team, int64_t c) {
    if (round.sizes[c] <= kBlock) take(c);
  });
  for (int64_t c = 0; c < round.classes; ++c) {
    if (round.sizes[c] > kBlock) take(c);
  }
}

void shuffle(const Context&, uint64_t key, int64_t* items, float* weights, int64_t count) {
  for (int64_t i = 1; i < count; ++i) {
    const uint64_t random = scramble(key + i * 0x9E3779B97F4A7C15u);
    const int64_t other = int64_t(__uint128_t(random) * uint64_t(i + 1) >> 64);
    std::swap(items[i], items[other]);
    std::swap(weights[i], weights[other]);
  }
}

}  // namespace rbfcs
