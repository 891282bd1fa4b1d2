#include "io/file/summary.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <stdexcept>

#include "io/file/json.hpp"
#include "io/file/version.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {
namespace {

template <class Type>
Type required(const Json& object, const char* key) {
  const Json& value = member_of(object, key);
  const bool is_number = std::is_integral_v<Type> ? value.is_number_integer() : value.is_number();
  const bool has_type = std::is_arithmetic_v<Type> ? is_number : value.is_string();
  if (!has_type) throw std::runtime_error(fmt::format("it lacks \"{}\"", key));
  return value.get<Type>();
}

Json print_measurement(const Measurement& row) {
  const auto& [stage, step, time] = kLeadingColumns;
  Json object{{stage, row.stage}, {step, row.step}, {time, row.time}};
  for (const auto& [column, value] : row.values) {
    if (std::isfinite(value)) object[column] = value;  // JSON has no NaN
  }
  return object;
}

Measurement parse_measurement(const Json& object) {
  const auto& [stage, step, time] = kLeadingColumns;
  Measurement row{required<Index>(object, stage), required<Index>(object, step),
                  required<double>(object, time)};
  for (const auto& [column, value] : object.items()) {
    if (value.is_number()) row.values.emplace(column, value.get<double>());
  }
  for (const char* leading : kLeadingColumns) row.values.erase(leading);
  return row;
}

Json print_stage(const StageSummary& stage) {
  Json object{{"kind", stage.kind},       {"duration", stage.duration},
              {"dt", stage.dt},           {"steps", stage.steps},
              {"seconds", stage.seconds}, {"final", print_measurement(stage.last)},
              {"checks", Json::object()}, {"thresholds", Json::object()}};
  object["bytes_sent"] = stage.bytes_sent;
  for (const auto& [name, check] : stage.checks.by_name) {
    object["checks"][name] = check.worst;
    object["thresholds"][name] = check.threshold;
  }
  if (!stage.checks.memory.empty()) object["check_memory"] = stage.checks.memory;
  return object;
}

StageSummary parse_stage(const Json& object) {
  StageSummary stage{
      required<std::string>(object, "kind"), required<double>(object, "duration"),
      required<double>(object, "dt"),        required<Index>(object, "steps"),
      required<double>(object, "seconds"),   parse_measurement(member_of(object, "final"))};
  if (const Json& sent = member_of(object, "bytes_sent"); sent.is_number_integer())
    stage.bytes_sent = sent.get<Index>();
  for (const char* name : kCheckNames) {
    if (!member_of(member_of(object, "checks"), name).is_number()) continue;
    stage.checks.by_name[name] = {required<double>(member_of(object, "checks"), name),
                                  required<double>(member_of(object, "thresholds"), name)};
  }
  for (const auto& [name, value] : member_of(object, "check_memory").items()) {
    if (value.is_number()) stage.checks.memory[name] = value.get<double>();
  }
  return stage;
}

Json print_length(const SeriesLength& length) {
  return {{"frames", length.count}, {"last_time", length.last_time}};
}

SeriesLength parse_length(const Json& series) {
  return {required<Index>(series, "frames"), required<double>(series, "last_time")};
}

void print_ensemble(const EnsembleSummary& ensemble, Json& root) {
  root["member_rows"] = ensemble.member_rows;
  root["mean_rows"] = ensemble.mean_rows;
  Json& failed = root["failed_members"] = Json::array();
  for (const auto& [member, stage, time, error] : ensemble.failed)
    failed.push_back({{"member", member}, {"stage", stage}, {"t", time}, {"error", error}});
}

EnsembleSummary parse_ensemble(const Json& root) {
  EnsembleSummary ensemble{required<Index>(root, "member_rows"),
                           required<Index>(root, "mean_rows")};
  for (const Json& one : member_of(root, "failed_members")) {
    ensemble.failed.push_back({required<Index>(one, "member"), required<Index>(one, "stage"),
                               required<double>(one, "t"), required<std::string>(one, "error")});
  }
  return ensemble;
}

}  // namespace

std::string print_summary(const Summary& summary) {
  Json root{{"format", summary.ensemble ? kEnsembleFormat : kFileFormat},
            {"status", summary.status},
            {"version", kVersion},
            {"device", summary.device},
            {"device_name", summary.device_name},
            {"ranks", summary.ranks},
            {"peak_bytes_per_rank", summary.peak_bytes},
            {"snapshots", summary.snapshots.count},
            {"last_snapshot_time", summary.snapshots.last_time},
            {"warnings", summary.warnings},
            {"stages", Json::array()}};
  for (const StageSummary& stage : summary.stages) root["stages"].push_back(print_stage(stage));
  for (const auto& [name, length] : summary.views) root["views"][name] = print_length(length);
  if (summary.vortices.count > 0) root["vortices"] = print_length(summary.vortices);
  if (!summary.error.empty()) root["error"] = summary.error;
  if (!summary.stopped_by.empty()) root["stopped_by"] = summary.stopped_by;
  if (summary.failed_stage > 0) root["failed_stage"] = summary.failed_stage;
  if (!summary.inputs.empty()) root["inputs"] = summary.inputs;
  if (summary.ensemble) print_ensemble(*summary.ensemble, root);
  return print_json(root);
}

Summary parse_summary(const std::string& text, const std::string& origin) try {
  const Json root = parse_json(text);
  const auto format = required<Index>(root, "format");
  if (format > kEnsembleFormat) throw std::runtime_error("a newer Quench wrote it");
  Summary summary{.status = required<std::string>(root, "status"),
                  .snapshots = {required<Index>(root, "snapshots"),
                                required<double>(root, "last_snapshot_time")},
                  .inputs = strings_in(member_of(root, "inputs"))};
  for (const Json& stage : member_of(root, "stages")) summary.stages.push_back(parse_stage(stage));
  for (const Json& warning : member_of(root, "warnings")) {
    if (warning.is_string()) summary.warnings.push_back(warning.get<std::string>());
  }
  for (const auto& [name, view] : member_of(root, "views").items())
    summary.views[name] = parse_length(view);
  if (const Json& vortices = member_of(root, "vortices"); !vortices.is_null())
    summary.vortices = parse_length(vortices);
  if (format == kEnsembleFormat) summary.ensemble = parse_ensemble(root);
  // Format 1 does not say which stage failed, nor how.
  if (format == 1 && summary.status == kFailed) summary.failed_stage = std::ssize(summary.stages);
  if (const Json& failed = member_of(root, "failed_stage"); failed.is_number_integer())
    summary.failed_stage = failed.get<Index>();
  if (summary.status == kFinished && summary.stages.empty())
    throw std::runtime_error("it has no stage");
  return summary;
} catch (const std::runtime_error& error) {
  throw InputError(fmt::format("{} cannot be read ({})", origin, error.what()));
}

}  // namespace quench::io
