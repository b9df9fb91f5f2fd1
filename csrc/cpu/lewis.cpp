// The fused Lewis pass: each tile of rows is lifted, whitened, reweighted and summed in cache.
#include "cpu/products.h"

#include "core/partials.h"
#include "core/row_rule.h"

namespace rbfcs {
namespace {

template <class T>
class FusedTask {
  using V = Vector<T>;
  static constexpr int kRows = kTileRows<T>, lanes = kLanes<T>;

 public:
  FusedTask(const Context& context, const LewisPass& pass, Model model)
      : pass_(pass),
        model_(model),
        rule_(model.header()),
        width_(model.width()),
        reader_(context, pass.chunk, model.centre(), model.header().scale),
        gram_(context, width_),
        memory_(context, 2 * width_ * kRows + (width_ + 1) * width_),
        lifted_(memory_.get()),
        whitened_(lifted_ + width_ * kRows),
        factor_(whitened_ + width_ * kRows),
        gain_(factor_ + width_ * width_) {
    for (int k = 0; k < width_; ++k) {
      for (int j = 0; j <= k; ++j) factor_[j * width_ + k] = T(model.whitener(k, j));
      gain_[k] = T(model.gain()[k]);
    }
  }

  void run(Range range, double* sums) {
    for (int64_t begin = range.begin; begin < range.end; begin += kRows) {
      const int count = int(lesser<int64_t>(kRows, range.end - begin));
      const int rows = int(round_up(count, kStripRows<T>));
      reader_.read(begin, count, model_.header().unit, lifted_ + kRows, weights_);
      ahead_ = reader_.prefetcher(begin + kRows);
      finish_lift(rows);
      T *y = whitened_, *spare = lifted_;
      if (rule_.mode == Mode::gram) {
        std::swap(y, spare);
      } else {
        whiten_tile(factor_, width_, rows, lifted_, y, norms_, ahead_);
      }
      if (pass_.spanning() ? weigh_for_span(rows) : reweigh(begin, count, rows)) {
        scale_rows(rows, y, spare);
        gram_.add(rows, spare, y, ahead_);
      }
      if (gram_.is_full()) gram_.empty_into(sums + kTotals);
      sums[kMass] += lane_sum(totals_.mass);
      totals_.mass = V{};
    }
    gram_.empty_into(sums + kTotals);
    sums[kRise] = lane_max(totals_.rise);
    sums[kFall] = lane_max(totals_.fall);
    sums[kStray] = lane_max(totals_.stray);
    sums[kRough] = lane_max(totals_.rough);
  }

 private:
  T* squares() const { return lifted_ + (width_ - 1) * kRows; }

  void finish_lift(int rows) {
    const int last = width_ - 1;
    T* const a = lifted_;
    const T* const gain = gain_;
    for (int i = 0; i < rows; i += kStripRows<T>) {
      V square[3] = {}, terms[3] = {};
      for (int j = 1; j < last; ++j) {
        for (int v = 0; v < 3; ++v) {
          V p = load<V>(a + j * kRows + i + v * lanes);
          p *= p;
          square[v] += p;
          terms[v] += gain[j] * p;
        }
      }
      for (int v = 0; v < 3; ++v) {
        store(a + i + v * lanes, V{} + 1);
        store(a + last * kRows + i + v * lanes, square[v]);
        store(terms_ + i + v * lanes, terms[v] + gain[0] + gain[last] * square[v] * square[v]);
      }
    }
  }

  bool weigh_for_span(int rows) {
    for (int i = 0; i < rows; i += lanes) {
      store(coefficients_ + i,
            rule_.spanning(load<V>(weights_ + i), load<V>(squares() + i), totals_));
    }
    return true;
  }

  // Returns whether any row has something to add.
  bool reweigh(int64_t begin, int count, int rows) {
    alignas(64) T padded[kRows], scores[kRows];
    T* const stored = static_cast<T*>(pass_.state) + begin;
    T* const state = count == rows ? stored : padded;
    const RowRule<T> rule = rule_;
    if (state == padded && rule.reads_state()) {
      std::fill(std::copy_n(stored, count, padded), padded + rows, stored[count - 1]);
    }
    RowTotals<V> totals = totals_;
    const T* const square = squares();
    decltype(V{} != 0) changed{};
    for (int i = 0; i < rows; i += lanes) {
      ahead_.advance(2);
      V own = rule.reads_state() ? load<V>(state + i) : V{}, score;
      const V coefficient =
          rule.lewis(load<V>(weights_ + i), load<V>(square + i), load<V>(norms_ + i),
                     load<V>(terms_ + i), own, score, totals);
      store(state + i, own);
      store(scores + i, score);
      store(coefficients_ + i, coefficient);
      changed |= coefficient != 0;
    }
    totals_ = totals;
    if (state == padded) std::copy_n(padded, count, stored);
    if (pass_.scores.wide) {
      store_scores(begin, count, scores, static_cast<double*>(pass_.scores.data));
    } else {
      store_scores(begin, count, scores, static_cast<float*>(pass_.scores.data));
    }
    return rule.mode != Mode::lazy || lane_sum(changed) != 0;
  }

  template <class Out>
  void store_scores(int64_t begin, int count, const T* scores, Out* out) const {
    if (const int64_t* order = pass_.chunk.order) {
      for (int i = 0; i < count; ++i) out[order[begin + i]] = Out(scores[i]);
    } else {
      for (int i = 0; i < count; ++i) out[begin + i] = Out(scores[i]);
    }
  }

  void scale_rows(int rows, const T* from, T* to) const {
    const int width = width_;
    for (int i = 0; i < rows; i += kStripRows<T>) {
      V c[3];
      for (int v = 0; v < 3; ++v) c[v] = load<V>(coefficients_ + i + v * lanes);
      for (int at = i; at < width * kRows; at += kRows) {
        for (int v = 0; v < 3; ++v)
          store(to + at + v * lanes, c[v] * load<V>(from + at + v * lanes));
      }
    }
  }

  const LewisPass& pass_;
  const Model model_;
  const RowRule<T> rule_;
  const int width_;
  const TileReader<T> reader_;
  LaneGram<T> gram_;
  const Scratch<T> memory_;
  T *const lifted_, *const whitened_, *const factor_, *const gain_;
  RowTotals<V> totals_;
  Prefetcher ahead_;
  alignas(64) T weights_[kRows], terms_[kRows], norms_[kRows], coefficients_[kRows];
};

}  // namespace

int fused_width() { return 130; }

void fused_pass(const Context& context, const LewisPass& pass) {
  const Chunk& chunk = pass.chunk;
  const Tasks tasks = cpu_tasks(chunk, pass.model.square() + 64, pass.model.sums_size());
  const Partials partials(context, tasks, pass.model.sums_size());
  run_tasks(context, tasks.count, [&](int64_t task) {
    const int64_t group = tasks.group(chunk, task);
    const Model model = pass.model[group];
    const Range range = tasks.positions(chunk, group, task);
    if (range.size() == 0 || !takes_part(model.header().mode, pass.spanning())) return;
    double* sums = partials.get() + task * partials.size;
    if (pass.precise) {
      FusedTask<double>(context, pass, model).run(range, sums);
    } else {
      FusedTask<float>(context, pass, model).run(range, sums);
    }
  });
  combine(context, chunk, tasks, partials, kPeaks, pass.model.sums);
}

}  // namespace rbfcs
