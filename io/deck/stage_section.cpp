// Reads the keys of a [[stage]] that all equations share.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/deck/sections.hpp"

namespace quench::io {
namespace {

constexpr Index kMaxSteps = 1'000'000'000'000;
constexpr Index kDefaultIterations = 100'000;
constexpr const char* kModesKind = "modes";

void require_countable(const Entry& cause, double steps) {
  if (steps > static_cast<double>(kMaxSteps)) {
    cause.fail(fmt::format("the stage would take {:.3g} steps; the limit is 10^12", steps));
  }
}

void read_adaptive_steps(const Entry& entry, const Scope& scope, Precision precision,
                         Stage& stage) {
  AdaptiveSteps steps{
      scope.positive(entry.get("tolerance", precision == Precision::kDouble ? 1e-6 : 1e-5))};
  const bool is_adaptive = !entry.find("dt");
  if (const auto most = entry.find("max_dt")) {
    steps.max_dt = scope.positive(*most);
    if (is_adaptive) require_countable(*most, stage.duration / steps.max_dt);
  }
  if (is_adaptive) stage.stepping = steps;
  stage.ignores_step_keys = !is_adaptive && (entry.find("tolerance") || entry.find("max_dt"));
}

void read_evolution(const Entry& entry, const Scope& scope, Stage& stage) {
  const Entry duration = entry.require("duration");
  stage.duration = scope.number(duration);
  if (stage.duration < 0) duration.fail("must not be negative");
  if (!entry.find("dt")) return;

  const Entry dt = entry.require("dt");
  const double steps = std::ceil(stage.duration / scope.positive(dt) - 1e-9);
  require_countable(dt, steps);
  stage.stepping =
      FixedSteps{std::max<Index>(static_cast<Index>(steps), stage.duration > 0 ? 1 : 0)};
}

Stationary read_solve(const Entry& entry, const Scope& scope, Precision precision,
                      const char* kind) {
  return {kind,
          scope.positive(entry.get("tolerance", precision == Precision::kDouble ? 1e-8 : 1e-5)),
          scope.whole(entry.get("max_iterations", kDefaultIterations), 0, kMaxSteps)};
}

// A frequency errs by about the square of its residual, so modes need less of a tolerance.
Stationary read_modes(const Entry& entry, const Scope& scope, Precision precision, int most) {
  const Entry count = entry.get("count", 10);
  return {kModesKind,
          scope.positive(entry.get("tolerance", precision == Precision::kDouble ? 1e-6 : 1e-3)),
          scope.whole(entry.get("max_iterations", kDefaultIterations), 0, kMaxSteps),
          static_cast<int>(scope.whole(count, 1, most)), count.origin()};
}

void refuse_keys(const Entry& entry, const std::vector<std::string>& keys,
                 const std::string& kind) {
  for (const std::string& key : keys) {
    if (const auto misplaced = entry.find(key))
      misplaced->fail(fmt::format("a stage of kind \"{}\" has no use for this key", kind));
  }
}

}  // namespace

int read_order(const Entry& stage, const Scope& scope) {
  const Entry entry = stage.get("order", 4);
  const double order = scope.number(entry);
  if (order != 2 && order != 4 && order != 6)
    entry.fail(fmt::format("must be 2, 4 or 6, not {}", order));
  return static_cast<int>(order);
}

Stage read_stage(const Entry& entry, const Scope& scope, Precision precision,
                 const StageRules& rules) {
  std::vector<std::string> evolve_keys{"duration", "dt", "max_dt", "method"};
  std::vector<std::string> solve_keys = rules.solve_keys;
  std::vector<std::string> keys{"kind",
                                "set",
                                "boundary",
                                "grid",
                                "checks",
                                "apply",
                                "tolerance",
                                "snapshot_every",
                                "diagnostics_every"};
  std::vector<std::string> kinds{kEvolveKind};
  if (rules.solve) {
    kinds.emplace_back(*rules.solve);
    solve_keys.emplace_back("max_iterations");
  }
  if (rules.most_modes > 0) {
    kinds.emplace_back(kModesKind);
    solve_keys.emplace_back("count");
  }
  if (rules.has_order) evolve_keys.emplace_back("order");
  keys.insert(keys.end(), evolve_keys.begin(), evolve_keys.end());
  keys.insert(keys.end(), solve_keys.begin(), solve_keys.end());
  entry.allow_only(keys);

  Stage stage;
  stage.origin = entry.origin();
  const std::string& kind = kinds[entry.get("kind", kinds.front()).choice(kinds)];
  refuse_keys(entry, kind == kEvolveKind ? solve_keys : evolve_keys, kind);
  if (const auto every = entry.find("snapshot_every"))
    stage.snapshot_every = scope.positive(*every);
  if (const auto every = entry.find("diagnostics_every"))
    stage.diagnostics_every = scope.positive(*every);
  if (kind == kModesKind) {
    refuse_keys(entry, rules.solve_keys, kind);
    stage.stepping = read_modes(entry, scope, precision, rules.most_modes);
  } else if (kind != kEvolveKind) {
    refuse_keys(entry, {"count"}, kind);
    stage.stepping = read_solve(entry, scope, precision, rules.solve.value());
  } else {
    read_evolution(entry, scope, stage);
    read_adaptive_steps(entry, scope, precision, stage);
  }
  for (const Entry& change : entry.section("apply").members()) {
    stage.apply.push_back(
        {change.name(), scope.formula(change, {.complex = rules.complex, .operators = true})});
  }
  return stage;
}

}  // namespace quench::io
