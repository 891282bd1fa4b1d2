#include "io/records.hpp"

#include <fmt/format.h>

#include <cmath>

#include "io/json.hpp"
#include "io/version.hpp"

namespace quench::io {

DiagnosticsTable::DiagnosticsTable(const std::filesystem::path& path,
                                   std::vector<std::string> columns)
    : file_(path), columns_(std::move(columns)) {
  file_.write(fmt::format("stage,step,t,{}\n", fmt::join(columns_, ",")));
}

void DiagnosticsTable::append(const Measurement& measurement) {
  std::string line = fmt::format("{},{},{}", measurement.stage, measurement.step, measurement.time);
  for (const std::string& column : columns_) {
    const auto value = measurement.values.find(column);
    line += value == measurement.values.end() ? "," : fmt::format(",{}", value->second);
  }
  file_.write(line + "\n");
}

void write_summary(const std::filesystem::path& path, const Summary& summary) {
  JsonList stages;
  for (const auto& [kind, steps, seconds, last] : summary.stages) {
    JsonObject values{{"stage", last.stage}, {"step", last.step}, {"t", last.time}};
    for (const auto& [column, value] : last.values) {
      if (std::isfinite(value)) values.insert(column, value);  // JSON has no NaN
    }
    stages.push_back(JsonObject{
        {"kind", kind}, {"steps", steps}, {"seconds", seconds}, {"final", std::move(values)}});
  }
  JsonObject object{{"format", kFileFormat},
                    {"status", summary.status},
                    {"version", kVersion},
                    {"device", summary.device},
                    {"device_name", summary.device_name},
                    {"ranks", summary.ranks},
                    {"peak_bytes_per_rank", summary.peak_bytes},
                    {"stages", std::move(stages)}};
  if (!summary.error.empty()) object.insert("error", summary.error);
  write_json(path, object);
}

}  // namespace quench::io
