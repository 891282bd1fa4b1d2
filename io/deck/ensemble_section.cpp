// Reads [ensemble], and finds what each stage of its members depends on.

#include <fmt/ranges.h>

#include <algorithm>

#include "io/deck/dependencies.hpp"
#include "io/deck/sections.hpp"
#include "io/file/summary.hpp"
#include "io/hdf5/field_layout.hpp"
#include "kernels/base/text.hpp"

namespace quench::io {
namespace {

// Evenly spaced values. Rounding them to 15 digits gives the 0.3 that a user would type.
std::vector<double> read_range(const Entry& range, const Scope& scope) {
  range.allow_only({"from", "to", "count"});
  const double from = scope.number(range.require("from"));
  const double to = scope.number(range.require("to"));
  const Index count = scope.whole(range.require("count"), 1, Ensemble::kMaxMembers);
  if (count == 1 && from != to) range.require("count").fail("one value cannot reach both ends");
  std::vector values{from};
  for (Index i = 1; i < count - 1; ++i) {
    const double weighted = from * static_cast<double>(count - 1 - i) + to * static_cast<double>(i);
    const double value = weighted / static_cast<double>(count - 1);
    values.push_back(std::strtod(fmt::format("{:.15g}", value).c_str(), nullptr));
  }
  if (count > 1) values.push_back(to);
  return values;
}

std::vector<double> read_scanned_values(const Entry& entry, const Scope& scope) {
  std::vector<double> values;
  if (entry.node().is_table()) {
    values = read_range(entry, scope);
  } else {
    for (const Entry& item : entry.items()) values.push_back(scope.number(item));
  }
  if (values.empty()) entry.fail("the list is empty; give at least one value");
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    entry.fail(
        fmt::format("{} comes twice; ensemble.count repeats a run with other noise", *twice));
  return values;
}

void require_scannable(const Entry& scan, const Entry& parameters) {
  const std::optional<Entry> declared = parameters.find(scan.name());
  if (!declared) {
    std::vector<std::string> names;
    for (const Entry& parameter : parameters.members()) names.push_back(parameter.name());
    scan.fail(fmt::format("[parameters] does not declare '{}'{}", scan.name(),
                          formula::did_you_mean(scan.name(), names)));
  }
  if (declared->node().is_table())
    scan.fail("only a number can be scanned, and this parameter is a table or an array");
}

Dependencies dependencies_on_scans(const Entry& root, const Ensemble& ensemble) {
  std::set<std::string> scanned;
  for (const Ensemble::Scan& scan : ensemble.scans) scanned.insert(scan.name);
  return Dependencies(root.section("parameters"), scanned);
}

// All members share their grids, their times and the shapes of their files.
void require_common_frame(const Entry& root, const Ensemble& ensemble) {
  Dependencies dependencies = dependencies_on_scans(root, ensemble);
  const auto require_unscanned = [&](const Entry& table, std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      const std::optional<Entry> entry = table.find(key);
      if (!entry) continue;
      for (const std::string& name : dependencies.of(*entry).scanned) {
        entry->fail(fmt::format(
            "this must be the same for all members, but it depends on {}, which ensemble.scan "
            "varies",
            name));
      }
    }
  };
  const Entry output = root.section("output");
  require_unscanned(root, {"grid", "seed", "checkpoint"});
  require_unscanned(root.section("gpe"), {"components"});
  require_unscanned(root.section("initial"), {"time"});
  require_unscanned(output, {"stride"});
  const std::optional<Entry> stages = root.find("stage");
  if (!stages || !stages->node().is_array_of_tables()) return;
  for (const Entry& stage : stages->items()) {
    dependencies.redefine(stage.section("set"));
    require_unscanned(stage,
                      {"grid", "duration", "dt", "count", "snapshot_every", "diagnostics_every"});
    require_unscanned(output, {"snapshot_every", "diagnostics_every"});
    for (const Entry& view : output.section("views").members())
      require_unscanned(view, {"every", "x", "y", "z"});
  }
}

void require_distinct_members(const Entry& section, const Ensemble& ensemble) {
  const Ensemble::Variation& last = ensemble.variations.back();
  for (std::size_t i = 0; i < ensemble.scans.size(); ++i) {
    if (last.scans[i]) continue;
    section.require("scan")
        .require(ensemble.scans[i].name)
        .fail(
            "no formula uses this parameter, or a stage sets it first, so the members would be the "
            "same for all its values");
  }
  if (ensemble.count == 1 || last.seed) return;
  section.require("count").fail(
      "these members would all be the same, since nothing in the deck is random. Add noise(), "
      "vacuum_noise(), white_noise() or a temperature, or scan a parameter");
}

// An ensemble's files have datasets and groups of these names beside the fields.
void require_free_field_names(const Problem& problem, const Entry& section) {
  std::vector<NamedFormula> fields = problem.state_fields();
  const Observables& observables = problem.stages.front().observables;
  std::ranges::copy(observables.snapshot_fields, std::back_inserter(fields));
  for (const OutputView& view : observables.views)
    std::ranges::copy(view.fields, std::back_inserter(fields));
  for (const char* name : {kMemberColumn, "combination", kEnsembleGroup, kLayerGroup}) {
    if (std::ranges::count(fields, name, &NamedFormula::name) > 0)
      section.fail(fmt::format("its files need the name '{}'; rename that field", name));
  }
}

void require_distinct_columns(const Entry& section, std::span<const std::string> columns) {
  std::set<std::string> taken(kLeadingColumns.begin(), kLeadingColumns.end());
  taken.insert({kMemberColumn, kCountColumn});
  const auto take = [&](const Entry& culprit, const std::string& name) {
    if (taken.insert(name).second) return;
    culprit.fail(fmt::format("the tables would have two columns named '{}'; rename one", name));
  };
  for (const std::string& column : columns) {
    take(section, column);
    take(section, column + kSpareErrorSuffix);
    if (std::ranges::count(columns, column + kErrorSuffix) == 0)
      take(section, column + kErrorSuffix);
  }
  for (const Entry& scan : section.section("scan").members()) take(scan, scan.name());
  if (const auto clash = section.section("scan").find("combination"))
    clash->fail("snapshots have an axis of this name; rename the parameter");
}

}  // namespace

std::optional<Ensemble> read_ensemble(const Entry& root, const Scope& scope) {
  const std::optional<Entry> section = root.find("ensemble");
  const std::optional<Entry> each = root.section("output").find("members");
  if (!section) {
    if (each && each->boolean()) each->fail("the deck has no [ensemble]");
    return std::nullopt;
  }
  section->allow_only({"count", "scan"});
  Ensemble ensemble{.count = scope.whole(section->get("count", 1), 1, Ensemble::kMaxMembers),
                    .frames_hold_members = each && each->boolean()};
  for (const Entry& scan : section->section("scan").members()) {
    require_scannable(scan, root.section("parameters"));
    if (ensemble.scans.size() == Ensemble::kMaxScans)
      scan.fail(fmt::format("at most {} parameters may be scanned", Ensemble::kMaxScans));
    ensemble.scans.push_back({scan.name(), read_scanned_values(scan, scope)});
    if (ensemble.members() <= Ensemble::kMaxMembers) continue;
    scan.fail(fmt::format("this makes {} members, and an ensemble may have at most {}",
                          ensemble.members(), Ensemble::kMaxMembers));
  }
  if (!ensemble.scans.empty()) require_common_frame(root, ensemble);
  return ensemble;
}

void complete_ensemble(const Entry& root, const Problem& problem,
                       std::span<const std::string> columns, Ensemble& ensemble) {
  Dependencies dependencies = dependencies_on_scans(root, ensemble);
  Ensemble::Variation so_far;
  const auto add = [&](const Entry& entry) {
    const Dependencies::Found found = dependencies.of(entry);
    so_far.seed |= found.has_noise();
    for (std::size_t i = 0; i < ensemble.scans.size(); ++i) {
      if (found.scanned.contains(ensemble.scans[i].name)) so_far.scans.set(i);
    }
  };
  add(root.section("initial"));
  if (const auto gpe = root.find("gpe")) add(gpe->get("norm", 1));  // which scales the start
  for (const Entry& stage : root.require("stage").items()) {
    dependencies.redefine(stage.section("set"));
    add(stage);
    for (const char* key : {"gpe", "heat", "equations", "boundary", "output", "checks"}) {
      if (const auto section = root.find(key)) add(*section);
    }
    const std::size_t index = ensemble.variations.size();
    const Stage& own = problem.stages[index];
    // A scanned temperature may be 0 for the first member and not for others.
    const auto temperature = root.section("gpe").find("temperature");
    so_far.seed |= own.evolves() && temperature &&
                   (problem.stage_model(index)->is_stochastic() || so_far.scans.any());
    ensemble.variations.push_back(so_far);
  }
  require_distinct_members(root.require("ensemble"), ensemble);
  require_distinct_columns(root.require("ensemble"), columns);
  require_free_field_names(problem, root.require("ensemble"));
}

}  // namespace quench::io
