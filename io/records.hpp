// diagnostics.csv and summary.json. For one rank to write.
#pragma once

#include <string>
#include <vector>

#include "io/files.hpp"
#include "solvers/problem.hpp"

namespace quench::io {

struct Measurement {
  Index stage = 0;  // from 1
  Index step = 0;
  double time = 0;
  Row values{};
};

class DiagnosticsTable {
 public:
  DiagnosticsTable(const std::filesystem::path& path, std::vector<std::string> columns);

  void append(const Measurement& measurement);

 private:
  TextFile file_;
  std::vector<std::string> columns_;
};

struct StageSummary {
  std::string kind;
  Index steps = 0;
  double seconds = 0;
  Measurement last{};
};

struct Summary {
  std::string status;
  std::string device;  // "gpu" or "cpu"
  std::string device_name;
  int ranks = 1;
  Index peak_bytes = 0;
  std::vector<StageSummary> stages{};
  std::string error{};
};

void write_summary(const std::filesystem::path& path, const Summary& summary);

}  // namespace quench::io
