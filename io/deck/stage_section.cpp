#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "io/deck/sections.hpp"

namespace quench::io {
namespace {

constexpr Index kMaxSteps = 1'000'000'000'000;
constexpr Index kDefaultIterations = 100'000;

void read_evolution(const Entry& entry, const Scope& scope, Stage& stage) {
  if (const auto method = entry.find("method")) method->require_word("split_step");
  if (const auto every = entry.find("snapshot_every"))
    stage.snapshot_every = scope.positive(*every);
  if (const auto every = entry.find("diagnostics_every"))
    stage.diagnostics_every = scope.positive(*every);
  const Entry duration = entry.require("duration");
  stage.duration = scope.number(duration);
  if (stage.duration < 0) duration.fail("must not be negative");
  if (stage.duration == 0 && !entry.find("dt")) return;

  const Entry dt = entry.require("dt");
  const double steps = std::ceil(stage.duration / scope.positive(dt) - 1e-9);
  if (steps > static_cast<double>(kMaxSteps)) {
    dt.fail(fmt::format("the stage would take {:.3g} steps; the limit is 10^12", steps));
  }
  stage.steps = std::max<Index>(static_cast<Index>(steps), stage.duration > 0 ? 1 : 0);
}

void read_solve(const Entry& entry, const Scope& scope, Precision precision, Stage& stage) {
  stage.tolerance = precision == Precision::kDouble ? 1e-8 : 1e-5;
  stage.max_iterations = kDefaultIterations;
  if (const auto tolerance = entry.find("tolerance")) stage.tolerance = scope.positive(*tolerance);
  if (const auto most = entry.find("max_iterations"))
    stage.max_iterations = scope.whole(*most, 0, kMaxSteps);
}

}  // namespace

Stage read_stage(const Entry& entry, const Scope& scope, Precision precision) {
  const std::vector<std::string> evolve_keys{"duration", "dt", "method", "snapshot_every",
                                             "diagnostics_every"};
  const std::vector<std::string> solve_keys{"tolerance", "max_iterations"};
  std::vector<std::string> keys{"kind", "set", "boundary", "apply"};
  keys.insert(keys.end(), evolve_keys.begin(), evolve_keys.end());
  keys.insert(keys.end(), solve_keys.begin(), solve_keys.end());
  entry.allow_only(keys);

  Stage stage;
  stage.origin = entry.origin();
  if (const auto kind = entry.find("kind")) {
    stage.kind =
        static_cast<StageKind>(kind->choice({kStageKindNames.begin(), kStageKindNames.end()}));
  }
  for (const std::string& key : stage.is_solve() ? evolve_keys : solve_keys) {
    if (const auto misplaced = entry.find(key)) {
      misplaced->fail(
          fmt::format("a stage of kind \"{}\" has no use for this key", stage.kind_name()));
    }
  }
  if (stage.is_solve()) {
    read_solve(entry, scope, precision, stage);
  } else {
    read_evolution(entry, scope, stage);
  }
  for (const Entry& change : entry.section("apply").members()) {
    stage.apply.push_back({change.name(), scope.formula(change)});
  }
  return stage;
}

}  // namespace quench::io
