// Each group's frame (centre, scale and rounding), from a few of its rows.
#include "backend.h"
#include "core/random.h"
#include "core/read_row.h"
#include "core/rounding.h"

namespace rbfcs {
namespace {

RBFCS_HD int surveyed(const Chunk& chunk, int64_t group) {
  return int(lesser<int64_t>(chunk.size(group), kSurveyRows));
}

// The lower median, by counting: one of the values themselves.
RBFCS_HD double median(const double* values, int count) {
  double best = -INFINITY;
  for (int i = 0; i < count; ++i) {
    int64_t below = 0;
    for (int other = 0; other < count; ++other) below += values[other] < values[i];
    best = greater(best, 2 * below < count ? values[i] : best);
  }
  return best;
}

// float32 values in a float64 column carry float32's rounding.
RBFCS_HD double column_roundoff(const double* values, int count, Dtype dtype) {
  int fractional = 0, single = 0;
  for (int i = 0; i < count; ++i) {
    fractional += !is_whole(values[i]);
    single += double(float(values[i])) == values[i];
  }
  const bool widened = dtype == Dtype::f64 && fractional > 0 && single == count;
  return roundoff_of(widened ? Dtype::f32 : dtype);
}

// A power of two that brings a typical row's distance from the centre near 1.
RBFCS_DEVICE double typical_scale(Team team, const double* sample, int count, const Model& model) {
  const double* centre = model.centre();
  double distances[kSurveyRows];
  int distinct = 0;
  for (int i = 0; i < count; ++i) {
    const auto gap = [&](int j) { return fabs(sample[j * kSurveyRows + i] - centre[j]); };
    const double largest = team.max(0, model.d, gap);
    if (!(largest > 1e-300)) continue;
    const double inverse = 1 / largest;  // the squares themselves could overflow
    distances[distinct++] =
        largest *
        root(team.sum(0, model.d, [&](int j) { return (gap(j) * inverse) * (gap(j) * inverse); }));
  }
  const double typical = distinct ? median(distances, distinct) : 1;
  return is_finite(typical) ? ldexp(1.0, -ilogb(1.41 * typical)) : 1;
}

}  // namespace

void survey_pass(const Context& context, const Chunk& chunk, double* sample) {
  const int64_t d = chunk.x.cols;
  for_rows(context, chunk.groups * kSurveyRows, d, [=] RBFCS_DEVICE(RowTeam team, int64_t slot) {
    const int64_t group = slot / kSurveyRows, i = slot % kSurveyRows;
    const int count = surveyed(chunk, group);
    if (i >= count) return;
    // One row from each equal stretch, at a scrambled place so that no period can line up with it.
    const int64_t begin = chunk.offset(group), size = chunk.size(group);
    const int64_t position = begin + i * size / count + scramble(i + 1) % (size / count);
    const int64_t row = chunk.row(position) - chunk.first;
    if (row < 0 || row >= chunk.x.rows) return;
    double* out = sample + group * d * kSurveyRows + i;
    read_row(team, chunk.x, row,
             [&](int j, auto value) { out[int64_t(j) * kSurveyRows] = double(value); });
  });
}

void survey_step(const Context& context, const Chunk& chunk, const double* samples, Model models,
                 Basis basis) {
  const Dtype dtype = chunk.x.dtype;
  for_teams(context, chunk.groups, models.width(), [=] RBFCS_DEVICE(Team team, int64_t group) {
    const Model model = models[group];
    const double* sample = samples + group * model.d * kSurveyRows;
    const int count = surveyed(chunk, group);
    team.each(0, model.d, [&](int j) {
      const double* column = sample + int64_t(j) * kSurveyRows;
      model.centre()[j] = basis == Basis::linear ? 0 : median(column, count);
      model.roundoff()[j] = column_roundoff(column, count, dtype);
    });
    team.each(0, model.width(), [&](int k) {
      model.status()[k] = is_used(basis, k, model.width()) ? kPending : kDropped;
      if (model.factors) model.factor(k)[k] = 1;
    });
    team.sync();
    const double scale = typical_scale(team, sample, count, model);
    if (team.leads()) {
      Header& header = model.header();
      header.scale = scale;
      header.taper = basis == Basis::affine ? 0 : 1;
      // 16-bit rows are normalised in float32 and rounded once; wider ones gather several
      // roundings.
      header.shared = roundoff_of(dtype) > roundoff_of(Dtype::f32) ? 0.5 : 2;
      header.rescale = 1;
      header.basis = basis;
      header.mode = Mode::gram;
    }
  });
}

void weigh_groups(const Context& context, const Selection& rows, Model model, const double* totals,
                  double tol) {
  for_each(context, rows.groups, [=] RBFCS_DEVICE(int64_t group) {
    Header& header = model[group].header();
    header.unit = 1 / (totals ? totals[group] : double(rows.size(group)));
    header.tol = tol;
    header.steps = 0;
    if (header.mode == Mode::done) header.mode = Mode::fresh;  // fitted to a sample of these rows
  });
}

}  // namespace rbfcs
