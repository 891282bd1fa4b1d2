// Reads [output] and [checkpoint].
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "io/deck/duration.hpp"
#include "io/deck/sections.hpp"
#include "io/file/summary.hpp"
#include "kernels/base/text.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/observe/vortices/finder.hpp"

namespace quench::io {
namespace {

Probe read_probe(const Entry& entry, const Scope& scope, const Grid& grid,
                 const std::string& field) {
  Probe probe{entry.name(), {scope.fields().at(field), entry.origin()}, {}};
  if (entry.node().is_table()) {
    entry.allow_only({"at", "of"});
    if (const auto of = entry.find("of")) probe.formula = scope.formula(*of, kWithOperators);
  }
  const Entry at = entry.node().is_table() ? entry.require("at") : entry;
  const std::vector<Entry> coordinates = at.items();
  if (std::ssize(coordinates) != grid.dimensions)
    at.fail(fmt::format("expected one coordinate for each axis of the {}D grid", grid.dimensions));
  for (int axis = 0; axis < grid.dimensions; ++axis)
    probe.at[axis] = read_coordinate(coordinates[axis], at, scope, grid, axis);
  return probe;
}

FormatSet read_formats(const Entry& list) {
  std::vector<std::string> names;
  for (const OutputFormat& format : output_formats()) names.emplace_back(format.name);
  FormatSet formats;
  for (const Entry& item : list.items()) {
    const OutputFormat& format = output_formats()[item.choice(names)];
    if (!format.why_unavailable.empty()) item.fail(std::string(format.why_unavailable));
    formats.insert(&format);
  }
  if (formats.empty()) list.fail("expected a format; to write no snapshots, use fields = []");
  return formats;
}

std::optional<VortexSearch> read_vortices(const Entry& entry, const Scope& scope,
                                          const Grid& grid) {
  if (!entry.node().is_table() && !entry.boolean()) return std::nullopt;
  if (grid.dimensions < 2) entry.fail("vortices need a 2D or 3D grid");
  VortexSearch search;
  if (!entry.node().is_table()) return search;
  entry.allow_only({"where", "fields"});
  if (const auto where = entry.find("where"))
    search.where = scope.formula(*where, {.complex = false, .operators = true});
  return search;
}

// The places in the state of the fields that `vortices` lists, or else of all complex fields.
std::vector<int> read_vortex_fields(const Entry& vortices, const std::vector<NamedFormula>& state) {
  constexpr const char* kWhy = "a vortex is a point about which a complex field's phase winds";
  std::vector<std::string> names;
  std::set<int> complex;
  for (const auto& [name, formula] : state) {
    if (formula.value.complex) complex.insert(static_cast<int>(names.size()));
    names.push_back(name);
  }
  const std::optional<Entry> list =
      vortices.node().is_table() ? vortices.find("fields") : std::nullopt;
  if (!list) {
    if (complex.empty()) vortices.fail(fmt::format("no field is complex, and {}", kWhy));
    return {complex.begin(), complex.end()};
  }
  std::set<int> listed;
  for (const Entry& item : list->items()) {
    const auto place = static_cast<int>(std::ranges::find(names, item.text()) - names.begin());
    if (place == std::ssize(names)) {
      item.fail(fmt::format("'{}' is none of the fields that evolve ({}){}", item.text(),
                            fmt::join(names, ", "), formula::did_you_mean(item.text(), names)));
    }
    if (!complex.contains(place)) item.fail(fmt::format("{} is real, and {}", item.text(), kWhy));
    listed.insert(place);
  }
  if (listed.empty()) list->fail("expected a field; to search none, use vortices = false");
  return {listed.begin(), listed.end()};
}

// Refuses an interval that would flood the disk. Adaptive steps land on every output time, whereas
// fixed steps give at most one output each.
void require_few_outputs(const Stage& stage) {
  const auto require_at_most = [&](int power, std::optional<double> interval, const char* what) {
    if (!interval || stage.duration / std::max(*interval, stage.dt()) <= std::pow(10, power))
      return;
    throw InputError(fmt::format("{}: {} every {:g} makes more than 10^{} of them", stage.origin,
                                 what, *interval, power));
  };
  constexpr int kPowerOfRows = 9;
  constexpr int kPowerOfFrames = 7;
  require_at_most(kPowerOfRows, stage.diagnostics_every, "a row of diagnostics");
  if (!stage.observables.snapshot_fields.empty() || stage.observables.vortices)
    require_at_most(kPowerOfFrames, stage.snapshot_every, "a snapshot");
  for (const OutputView& view : stage.observables.views)
    require_at_most(kPowerOfFrames, view.every, "a frame of a view");
}

// Reads a wall-clock duration, in seconds. Without quotes, 00:10:00 is a time of day to TOML.
double read_wall_time(const Entry& entry, const Scope& scope) {
  if (const std::optional<toml::time> time = entry.node().value<toml::time>())
    return (time->hour * 60.0 + time->minute) * 60 + time->second;
  try {
    if (const double seconds = scope.number(entry); seconds >= 0) return seconds;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): so it is no formula
  }
  if (const std::optional<double> seconds = parse_duration(entry.node().value_or(std::string())))
    return *seconds;
  entry.fail(fmt::format("expected {}", kDurationForms));
}

}  // namespace

double read_coordinate(const Entry& entry, const Entry& owner, const Scope& scope, const Grid& grid,
                       int axis) {
  constexpr double kRounding = 1e-12;
  const double position = scope.number(entry);
  const double tolerance = kRounding * grid.length(axis);
  if (position < grid.lower[axis] - tolerance || position > grid.upper[axis] + tolerance) {
    owner.fail(fmt::format("{} = {} lies outside the box, [{}, {}]", kAxisNames[axis], position,
                           grid.lower[axis], grid.upper[axis]));
  }
  return position;
}

std::vector<NamedFormula> read_fields(const Entry& list, const Scope& scope) {
  std::vector<NamedFormula> fields;
  std::set<std::string> seen;
  for (const Entry& item : list.items()) {
    if (seen.insert(item.text()).second) fields.push_back(scope.named(item));
  }
  return fields;
}

std::vector<NamedFormula> default_fields(const Scope& scope, const OutputDefaults& defaults) {
  std::vector<NamedFormula> fields;
  fields.reserve(defaults.snapshot_fields.size());
  for (const std::string& name : defaults.snapshot_fields)
    fields.push_back({name, {scope.fields().at(name), name}});
  return fields;
}

Precision read_precision(const Entry& entry) {
  return entry.choice({"double", "single"}) == 0 ? Precision::kDouble : Precision::kSingle;
}

OutputSettings read_output_settings(const Entry& output, const Scope& scope, Precision precision) {
  constexpr Index kMaxStride = Index{1} << 26;
  output.allow_only({"snapshot_every", "diagnostics_every", "fields", "format", "precision",
                     "stride", "integrals", "maxima", "minima", "probes", "views", "vortices",
                     "states", "members"});
  OutputSettings settings{.precision = precision};
  settings.formats = read_formats(output.get("format", output_formats().front().name));
  if (const auto entry = output.find("precision")) settings.precision = read_precision(*entry);
  if (const auto entry = output.find("stride"))
    settings.stride = scope.whole(*entry, 1, kMaxStride);
  if (const auto entry = output.find("states")) settings.states = entry->boolean();
  return settings;
}

CheckpointSettings read_checkpoint_settings(const Entry& checkpoint, const Scope& scope) {
  constexpr Index kMaxKept = 1'000'000;
  checkpoint.allow_only({"every", "keep"});
  CheckpointSettings settings;
  if (const auto keep = checkpoint.find("keep")) settings.keep = scope.whole(*keep, 1, kMaxKept);
  if (const auto every = checkpoint.find("every")) settings.every = read_wall_time(*every, scope);
  return settings;
}

void read_stage_output(const Entry& output, const Scope& scope, const Problem& problem,
                       const OutputDefaults& defaults, Stage& stage) {
  const auto read_interval = [&](const std::string& key, std::optional<double>& interval) {
    if (const auto every = output.find(key)) interval = interval.value_or(scope.positive(*every));
  };
  read_interval("snapshot_every", stage.snapshot_every);
  read_interval("diagnostics_every", stage.diagnostics_every);

  Observables& observables = stage.observables;
  if (const auto vortices = output.find("vortices"))
    observables.vortices = read_vortices(*vortices, scope, stage.grid);
  std::set<std::string> taken(kLeadingColumns.begin(), kLeadingColumns.end());
  if (observables.vortices) taken.insert(vortex_column(problem.dimensions));
  for (const std::string& column : problem.columns()) {
    if (!problem.yields_column(column)) taken.insert(column);
  }
  const auto new_columns = [&](const std::string& key) {
    constexpr std::size_t kMaxColumns = 1000;
    std::vector<Entry> members = output.section(key).members();
    if (members.size() > kMaxColumns)
      output.require(key).fail(fmt::format("there may be at most {} of these", kMaxColumns));
    for (const Entry& member : members) {
      member.require_identifier();
      if (!taken.insert(member.name()).second)
        member.fail("diagnostics.csv already has a column of this name");
    }
    return members;
  };

  for (const auto& [key, reduce_op] : {std::pair{"integrals", ReduceOp::kSum},
                                       {"maxima", ReduceOp::kMax},
                                       {"minima", ReduceOp::kMin}}) {
    for (const Entry& member : new_columns(key)) {
      observables.columns.push_back(
          {member.name(), scope.formula(member, kWithOperators), reduce_op});
    }
  }
  for (const Entry& member : new_columns("probes")) {
    observables.probes.push_back(read_probe(member, scope, stage.grid, defaults.probed_field));
  }
  const std::optional<Entry> fields = output.find("fields");
  observables.snapshot_fields =
      fields ? read_fields(*fields, scope) : default_fields(scope, defaults);
  observables.views = read_views(output.section("views"), scope, defaults, stage);
  require_few_outputs(stage);
}

void choose_vortex_fields(const Entry& output, Problem& problem) {
  for (Stage& stage : problem.stages) {
    if (std::optional<VortexSearch>& search = stage.observables.vortices)
      search->fields = read_vortex_fields(output.require("vortices"), problem.state_fields());
  }
}

}  // namespace quench::io
