// The names in a run directory, and the rules for taking one over. For one rank to use.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/files.hpp"
#include "kernels/block.hpp"

namespace quench::io {

constexpr const char* kDeckFile = "deck.toml";
constexpr const char* kLogFile = "log.txt";
constexpr const char* kDiagnosticsFile = "diagnostics.csv";
constexpr const char* kSummaryFile = "summary.json";
constexpr const char* kSnapshotIndex = "snapshots.xmf";
constexpr const char* kSnapshotFolder = "snapshots";

// How a log begins; it marks a directory as a run's.
constexpr const char* kLogOpening = "Quench ";

std::string state_file(Index stage_number);
std::string snapshot_file(Index number);  // with its folder

struct RunDirectory {
  std::filesystem::path path;
  bool overwrite = false;
  std::vector<std::filesystem::path> inputs{};  // files that the run reads, and so must not delete

  // Throws an InputError if the run may not use the directory. Changes nothing.
  void check() const;

  // Checks again, makes the directory, and deletes an earlier run's files. Returns the empty log,
  // which keeps other runs out while it is open.
  [[nodiscard]] TextFile claim() const;
};

}  // namespace quench::io
