// The summary of how far a run has come, which summary.json, checkpoints and states all hold.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "solvers/problem/problem.hpp"

namespace quench::io {

// The columns that begin every row of diagnostics.csv.
inline constexpr std::array kLeadingColumns{"stage", "step", "t"};

// A row of diagnostics.csv: the leading columns, and then the others by name.
struct Measurement {
  Index stage = 0;  // from 1
  Index step = 0;
  double time = 0;
  DiagnosticsRow values{};
};

// The worst value that a check has measured in a stage, and its threshold at the time.
struct CheckSummary {
  double worst = 0;
  double threshold = 0;
};

// What the checks have seen of a stage.
struct CheckRecord {
  std::map<std::string, CheckSummary> by_name{};  // only the checks that apply and are on
  Numbers memory{};                               // see Stepper::inspect
};

struct StageSummary {
  std::string kind;
  double duration = 0;
  double dt = 0;  // before any division; 0 unless the steps are fixed
  Index steps = 0;
  double seconds = 0;
  Measurement last{};
  CheckRecord checks{};
  Index bytes_sent = 0;  // the most of any rank
};

// How many frames a series has, and the time of the last one.
struct SeriesLength {
  Index count = 0;
  double last_time = 0;

  [[nodiscard]] bool has(double time) const { return count > 0 && last_time == time; }
  // The length after a frame is written at `time`. A frame at the last one's time replaces it.
  [[nodiscard]] SeriesLength with(double time) const { return {count + (has(time) ? 0 : 1), time}; }
};

struct FailedMember {
  Index member = 0;  // from 1, as is the stage
  Index stage = 0;
  double time = 0;
  std::string error{};
};

struct EnsembleSummary {
  Index member_rows = 0;  // in members.csv
  Index mean_rows = 0;    // in diagnostics.csv
  std::vector<FailedMember> failed{};
};

// The values of Summary::status.
constexpr const char* kFinished = "finished";
constexpr const char* kStopped = "stopped";
constexpr const char* kFailed = "failed";
constexpr const char* kUnsynced = "unsynced";  // a state written before earlier output was synced

// The checksums of input arrays in hexadecimal, by the keys of Deck::input_arrays.
using InputChecksums = std::map<std::string, std::string>;

// In a state, the summary lists only the state's own stage.
struct Summary {
  std::string status{};
  std::string device{};  // "gpu" or "cpu"
  std::string device_name{};
  int ranks = 1;
  Index peak_bytes = 0;
  std::vector<StageSummary> stages{};
  SeriesLength snapshots{};
  std::map<std::string, SeriesLength> views{};
  SeriesLength vortices{};
  std::string error{};
  std::string stopped_by{};
  Index failed_stage = 0;  // from 1, if the run ended with a NumericalError
  InputChecksums inputs{};
  std::vector<std::string> warnings{};
  std::optional<EnsembleSummary> ensemble{};
};

std::string print_summary(const Summary& summary);
// Reads only the members that a resumed run needs. Throws an InputError that begins with `origin`.
Summary parse_summary(const std::string& text, const std::string& origin);

}  // namespace quench::io
