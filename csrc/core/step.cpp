// Between passes: test each group, factor its Gram matrix, and clear the sums.
#include "backend.h"
#include "core/eliminate.h"
#include "core/verdict.h"

namespace rbfcs {

constexpr int kPanel = 64;

// One team for each group does everything.
void step_narrow(const Context& context, Model models, int64_t groups, bool spanning, bool precise,
                 int* reports) {
  const Scratch<float> scratch(context, spanning ? 1 : groups * models.square());
  float* const spare = scratch.get();
  for_teams(context, groups, models.width(), [=] RBFCS_DEVICE(Team team, int64_t group) {
    const Model model = models[group];
    int report = examine(team, model, spanning, precise,
                         spanning ? nullptr : spare + group * model.square());
    if (model.header().finished != Mode::done) {
      eliminate(team, model, 0, model.width(), gram_error(precise));
      report = conclude(team, model, precise, false);
    }
    if (team.leads()) reports[group] = report;
  });
}

// A team eliminates one panel at a time, and BLAS takes its pivots out of the rows below.
void step_wide(const Context& context, Model model, bool spanning, bool precise, int* report) {
  const int width = model.width();
  for_teams(context, 1, width, [=] RBFCS_DEVICE(Team team, int64_t) {
    const int found = examine(team, model, spanning, precise, nullptr);
    if (team.leads()) *report = found;
  });
  const Mode finished = fetch(context, &model.header(), 1)[0].finished;
  if (finished == Mode::done) return;
  for (int begin = 0; begin < width && finished != Mode::confirm; begin += kPanel) {
    const int end = lesser(begin + kPanel, width), rest = width - end;
    for_teams(context, 1, width, [=] RBFCS_DEVICE(Team team, int64_t) {
      eliminate(team, model, begin, end, gram_error(precise));
    });
    if (rest == 0) break;
    const Block<double> pivots{model.gram(begin) + end, end - begin, rest, width};
    add_gram(context, -1, pivots, {model.gram(end) + end, rest, rest, width});
    multiply<double>(context, -1, pivots.transposed(),
                     {model.factor(begin), end - begin, end, width}, 1,
                     {model.factor(end), rest, end, width});
  }
  for_teams(context, 1, width, [=] RBFCS_DEVICE(Team team, int64_t) {
    const int found = conclude(team, model, precise, true);
    if (team.leads()) *report = found;
  });
}

int lewis_step(const Context& context, Model model, int64_t groups, bool spanning, bool precise) {
  const Scratch<int> reports(context, groups);
  if (model.width() <= fused_width()) {
    step_narrow(context, model, groups, spanning, precise, reports.get());
  } else {
    for (int64_t group = 0; group < groups; ++group) {
      step_wide(context, model[group], spanning, precise, reports.get() + group);
    }
  }
  clear(context, model.sums, groups * model.sums_size());
  int all = 0;
  for (const int report : fetch(context, reports.get(), groups)) all |= report;
  return all;
}

void doubt_drops(const Context& context, Model models, int64_t groups) {
  for_teams(context, groups, models.width(), [=] RBFCS_DEVICE(Team team, int64_t group) {
    const Model model = models[group];
    Header& header = model.header();
    const int doubts = team.sum(0, model.width(), [&](int k) {
      const bool doubted = model.status()[k] == kDropped && is_used(header.basis, k, model.width());
      if (doubted) model.status()[k] = kPending;
      return int(doubted);
    });
    if (!team.leads()) return;
    header.finished = header.mode;
    if (doubts) header.mode = Mode::confirm;
  });
}

bool drops_stand(const Context& context, Model models, int64_t groups) {
  const Scratch<int> scratch(context, groups);
  int* const doubts = scratch.get();
  for_teams(context, groups, models.width(), [=] RBFCS_DEVICE(Team team, int64_t group) {
    const Model model = models[group];
    confirm_drops(team, model);
    const int left =
        team.sum(0, model.width(), [&](int k) { return int(model.status()[k] == kPending); });
    if (!team.leads()) return;
    doubts[group] = left;
    model.header().mode = model.header().finished;
  });
  clear(context, models.sums, groups * models.sums_size());
  return fetch(context, doubts, groups) == std::vector<int>(groups, 0);
}

}  // namespace rbfcs
