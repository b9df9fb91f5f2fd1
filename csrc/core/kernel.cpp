// Kernel values of all pairs: summed over the rows, or stored.
#include "core/few_queries.h"
#include "core/pairs.h"

namespace rbfcs {

// The kernel's values at a meeting, a tile at a time.
template <class T, bool Laplacian>
class Terms {
  using V = Lanes<T>;
  using Squares = typename Meeting<T>::Squares;
  // What taking a tile by products may add to an exponent.
  static constexpr T kAllowed = T(sizeof(T) == 4 ? 1e-5 : 1e-13);

 public:
  RBFCS_HD Terms(const Meeting<T>& meeting, const Kernel& kernel, int64_t queries)
      : meeting_(meeting),
        rate_(T(kernel.rate)),
        query_norm_(meeting.largest_query_norm()),
        harm_(kernel.shifts ? T(HUGE_VAL) : meeting.product_error() * rate_ / kAllowed) {
    if (!kernel.shifts) return;
    RBFCS_UNROLL
    for (int half = 0; half < 2; ++half) {
      shift_[half] = lanes_of<T>([&](int lane) {
        const double shift =
            kernel.shifts[lesser(meeting.query + half * kStrip<T> + lane, queries - 1)];
        return T(Laplacian ? root(shift) : shift);
      });
    }
  }

  RBFCS_HD void squares(int tile, Squares& out) const {
    const Across<T>* own = meeting_.tile(tile);
    const T harm = harm_ * (query_norm_ + meeting_.largest_norm(own));
    if (harm <= 1) {
      meeting_.by_products(own, out);
      if (!Laplacian) return;
      // A root multiplies the error by 1 / (2 distance).
      V least = lesser(out[0][0], out[1][0]);
      RBFCS_UNROLL
      for (int r = 1; r < kPairRows; ++r) least = lesser(least, lesser(out[0][r], out[1][r]));
      if (!any_lane(least <= harm * harm / 4 + harm * kAllowed)) return;
    }
    meeting_.by_differences(own, out);
  }

  // use(tile, its values) for each tile. A few go through each stage together, to hide its latency.
  template <class Use>
  RBFCS_HD void each_tile(Use use) const {
    for (int first = 0; first < meeting_.tile_count(); first += kTilesTogether) {
      const int count =
          kTilesTogether == 1 ? 1 : lesser(kTilesTogether, meeting_.tile_count() - first);
      Squares terms[kTilesTogether];
      for (int t = 0; t < count; ++t) {
        squares(first + t, terms[t]);
        RBFCS_UNROLL
        for (int i = 0; i < 2 * kPairRows; ++i) {
          V& value = terms[t][i / kPairRows][i % kPairRows];
          if (Laplacian) value = root(value);
          // Before the rate, so that the nearest row's exponent is 0 however far it is.
          if (sizeof(T) == 8) value -= shift_[i / kPairRows];
        }
      }
      halve(terms, count, rate_);
      for (int t = 0; t < count; ++t) use(first + t, terms[t]);
    }
  }

 private:
  const Meeting<T>& meeting_;
  T rate_, query_norm_, harm_;
  V shift_[2] = {};
};

template <class T, bool Laplacian, bool Many>
struct SumJob {
  using V = Lanes<T>;

  Kernel kernel;
  int64_t queries;
  int values, record_size;
  double* sums;

  RBFCS_HD void meet(const Meeting<T>& meeting) const {
    const Terms<T, Laplacian> source(meeting, kernel, queries);
    for (int strip = 0; strip < 2 * values; ++strip) store(meeting.record + strip * kStrip<T>, V{});
    V only[2] = {};
    source.each_tile([&](int tile, const V(&terms)[2][kPairRows]) {
      const Across<T>* weights = meeting.values(tile);
      RBFCS_UNROLL
      for (int half = 0; half < 2; ++half) {
        for (int c = 0; c < (Many ? values : 1); ++c) {
          V sum = terms[half][0] * weights[c].row[0];
          RBFCS_UNROLL
          for (int r = 1; r < kPairRows; ++r) sum += terms[half][r] * weights[c].row[r];
          T* total = meeting.record + (2 * c + half) * kStrip<T>;
          Many ? store(total, load<V>(total) + sum) : void(only[half] += sum);
        }
      }
    });
    if (Many) return;
    store(meeting.record, only[0]);
    store(meeting.record + kStrip<T>, only[1]);
  }

  RBFCS_HD void finish(int64_t query, const Records<T>& records) const {
    for (int c = 0; c < values; ++c) {
      double sum = 0;
      for (int slab = 0; slab < records.slabs; ++slab) sum += records.at(slab, c);
      sums[query * values + c] += sum;
    }
  }
};

template <class T, bool Laplacian>
struct StoreJob {
  using V = Lanes<T>;
  static constexpr int values = 1, record_size = 0;

  Kernel kernel;
  int64_t queries, stride;
  T* out;

  RBFCS_HD void meet(const Meeting<T>& meeting) const {
    const Terms<T, Laplacian> source(meeting, kernel, queries);
    // Products of smaller values would be subnormal, which many processors are slow at.
    const V least = V{} + T(sizeof(T) == 4 ? 0x1p-40 : 0x1p-400);
    source.each_tile([&](int tile, const V(&terms)[2][kPairRows]) {
      RBFCS_UNROLL
      for (int r = 0; r < kPairRows; ++r) {
        if (tile * kPairRows + r >= meeting.rows) break;
        T* row = out + (meeting.position + tile * kPairRows + r) * stride + meeting.query;
        RBFCS_UNROLL
        for (int half = 0; half < 2; ++half) {
          const V value = terms[half][r];
          store(row + half * kStrip<T>, value < least ? V{} : value * meeting.values(tile)->row[r]);
        }
      }
    });
  }

  RBFCS_HD void finish(int64_t, const Records<T>&) const {}
};

template <class T, bool Laplacian>
bool sum_as(const Context& context, const Pairs& pairs, const Kernel& kernel, double* sums) {
  const int values = pairs.values();
  const int64_t queries = pairs.queries.rows;
  if (values == 1 && queries <= kFewQueries && !pairs.offsets && !kernel.shifts) {
    return sum_at_few<T>(context, pairs, kernel, sums);
  }
  if (values == 1) {
    return sweep<T>(context, pairs, SumJob<T, Laplacian, false>{kernel, queries, 1, 1, sums});
  }
  return sweep<T>(context, pairs,
                  SumJob<T, Laplacian, true>{kernel, queries, values, values, sums});
}

template <class T, bool Laplacian>
bool store_as(const Context& context, const Pairs& pairs, const Kernel& kernel, void* out) {
  const int64_t queries = pairs.queries.rows, stride = round_up(queries, kMatrixPadding);
  static_assert(kMatrixPadding % kPanel<T> == 0);
  return sweep<T>(context, pairs,
                  StoreJob<T, Laplacian>{kernel, queries, stride, static_cast<T*>(out)});
}

bool kernel_sums(const Context& context, const Pairs& pairs, const Kernel& kernel, double* sums) {
  const auto run = pairs.precise ? (kernel.laplacian ? sum_as<double, true> : sum_as<double, false>)
                                 : (kernel.laplacian ? sum_as<float, true> : sum_as<float, false>);
  return run(context, pairs, kernel, sums);
}

bool kernel_matrix(const Context& context, const Pairs& pairs, const Kernel& kernel, Floats out) {
  const auto run = out.wide ? (kernel.laplacian ? store_as<double, true> : store_as<double, false>)
                            : (kernel.laplacian ? store_as<float, true> : store_as<float, false>);
  return run(context, pairs, kernel, out.data);
}

}  // namespace rbfcs
