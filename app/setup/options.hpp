// The command line, as typed values.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "solvers/comm/transport.hpp"

namespace quench::app {

enum class Command : std::uint8_t { kRun, kCheck, kBench, kSelftest, kInfo, kPrint };
enum class DeviceOption : std::uint8_t { kAuto, kGpu, kCpu };
enum class FftOption : std::uint8_t { kAuto, kFused, kLibrary };

struct Options {
  Command command = Command::kRun;
  std::string text{};  // for kPrint: the help or the version, without a final newline

  std::filesystem::path deck{};
  std::vector<std::string> overrides{};
  std::filesystem::path output{};
  DeviceOption device = DeviceOption::kAuto;
  FftOption fft = FftOption::kAuto;
  TransportOptions transport{};
  bool overwrite = false;
  bool resume = false;
  std::optional<double> wall_seconds{};
  std::optional<Index> stop_after{};
  bool quiet = false;

  std::optional<int> ranks{};  // the number that `check` estimates for

  std::vector<std::string> cases{};
  std::filesystem::path json{};
  bool tune = false;
};

// `arguments` leaves out the program's name. Bad usage throws an InputError.
Options parse_command_line(std::vector<std::string> arguments);

}  // namespace quench::app
