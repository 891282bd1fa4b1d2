#include "io/file/summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "io/file/json.hpp"
#include "io/file/version.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {
namespace {

template <class Type>
Type member(toml::node_view<const toml::node> object, const char* key) {
  const std::optional<Type> value = object[key].template value<Type>();
  if (!value) throw std::runtime_error(fmt::format("it lacks \"{}\"", key));
  return *value;
}

StageSummary parse_stage(toml::node_view<const toml::node> stage) {
  const toml::node_view last = stage["final"];
  StageSummary summary{
      member<std::string>(stage, "kind"),
      member<double>(stage, "duration"),
      member<double>(stage, "dt"),
      member<Index>(stage, "steps"),
      member<double>(stage, "seconds"),
      {member<Index>(last, "stage"), member<Index>(last, "step"), member<double>(last, "t")}};
  for (const auto& [column, value] : *last.as_table()) {
    summary.last.values.emplace(column.str(), value.value_or(0.0));
  }
  for (const char* leading : {"stage", "step", "t"}) summary.last.values.erase(leading);
  return summary;
}

JsonObject print_length(const SeriesLength& length) {
  return JsonObject{{"frames", length.count}, {"last_time", length.last_time}};
}

SeriesLength parse_length(toml::node_view<const toml::node> series) {
  return {member<Index>(series, "frames"), member<double>(series, "last_time")};
}

}  // namespace

std::string print_summary(const Summary& summary) {
  JsonList stages;
  for (const auto& [kind, duration, dt, steps, seconds, last] : summary.stages) {
    JsonObject values{{"stage", last.stage}, {"step", last.step}, {"t", last.time}};
    for (const auto& [column, value] : last.values) {
      if (std::isfinite(value)) values.insert(column, value);  // JSON has no NaN
    }
    stages.push_back(JsonObject{{"kind", kind},
                                {"duration", duration},
                                {"dt", dt},
                                {"steps", steps},
                                {"seconds", seconds},
                                {"final", std::move(values)}});
  }
  JsonObject object{{"format", kFileFormat},
                    {"status", summary.status},
                    {"version", kVersion},
                    {"device", summary.device},
                    {"device_name", summary.device_name},
                    {"ranks", summary.ranks},
                    {"peak_bytes_per_rank", summary.peak_bytes},
                    {"snapshots", summary.snapshots.count},
                    {"last_snapshot_time", summary.snapshots.last_time},
                    {"stages", std::move(stages)}};
  JsonObject views;
  for (const auto& [name, length] : summary.views) views.insert(name, print_length(length));
  if (!views.empty()) object.insert("views", std::move(views));
  if (summary.vortices.count > 0) object.insert("vortices", print_length(summary.vortices));
  if (!summary.error.empty()) object.insert("error", summary.error);
  if (!summary.stopped_by.empty()) object.insert("stopped_by", summary.stopped_by);
  if (summary.failed_stage > 0) object.insert("failed_stage", summary.failed_stage);
  add_texts(object, "inputs", summary.inputs);
  return print_json(object);
}

Summary parse_summary(const std::string& text, const std::string& origin) try {
  const JsonObject object = parse_json(text);
  const toml::node_view<const toml::node> root(object);
  if (member<Index>(root, "format") > kFileFormat) {
    throw std::runtime_error("a newer Quench wrote it");
  }
  Summary summary{
      .status = member<std::string>(root, "status"),
      .snapshots = {member<Index>(root, "snapshots"), member<double>(root, "last_snapshot_time")}};
  for (std::size_t i = 0; root["stages"][i]; ++i) {
    summary.stages.push_back(parse_stage(root["stages"][i]));
  }
  if (const JsonObject* views = root["views"].as_table()) {
    for (const auto& [name, node] : *views)
      summary.views[std::string(name)] = parse_length(toml::node_view(node));
  }
  if (root["vortices"]) summary.vortices = parse_length(root["vortices"]);
  summary.inputs = texts_in(object, "inputs");
  // Format 1 does not say which stage failed, nor how.
  const bool failed_in_last = member<Index>(root, "format") == 1 && summary.status == kFailed;
  summary.failed_stage =
      root["failed_stage"].value_or(failed_in_last ? std::ssize(summary.stages) : 0);
  if (summary.status == kFinished && summary.stages.empty())
    throw std::runtime_error("it has no stage");
  return summary;
} catch (const std::runtime_error& error) {
  throw InputError(fmt::format("{} cannot be read ({})", origin, error.what()));
}

}  // namespace quench::io
