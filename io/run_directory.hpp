// The names in a run directory, and the rules for taking one over. For one rank to use.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/files.hpp"

namespace quench::io {

constexpr const char* kDeckFile = "deck.toml";
constexpr const char* kLogFile = "log.txt";
constexpr const char* kDiagnosticsFile = "diagnostics.csv";
constexpr const char* kSummaryFile = "summary.json";
constexpr const char* kSetupFile = "setup.json";
constexpr const char* kVortexFile = "vortices.csv";
constexpr const char* kHandoverFile = "handover.h5";  // to a new grid, where no state is written
constexpr const char* kCheckpointFolder = "checkpoints";
constexpr const char* kStopFile = "STOP";

// How a log begins; it marks a directory as a run's.
constexpr const char* kLogOpening = "Quench ";

// Relative to the run directory.
std::string state_file(Index stage_number);
std::string part_file(Index stage_number);
std::string checkpoint_file(Index number);

// Of those that are there, in rising order.
std::vector<Index> checkpoint_numbers(const std::filesystem::path& directory);

class RunDirectory {
 public:
  enum class Earlier : std::uint8_t { kRefuse, kOverwrite, kResume };  // what to do with such a run

  // Throws an InputError if the run may not use the directory. Changes nothing, but keeps other
  // runs out of one that exists.
  RunDirectory(std::filesystem::path path, Earlier earlier);

  // Throws an InputError if starting afresh would delete one of these.
  void protect(const std::vector<std::filesystem::path>& inputs) const;

  // Both give the log, which keeps other runs out while it is open.
  // Makes the directory, and deletes an earlier run's files.
  [[nodiscard]] File claim_afresh();
  // Deletes drafts and the files of later stages. Damaged checkpoints get a name under which they
  // no longer count.
  [[nodiscard]] File claim_to_resume(Index stage_number,
                                     const std::vector<std::filesystem::path>& damaged);

  // Only a run that has ended has one.
  void remove_summary() const { std::filesystem::remove(path_ / kSummaryFile); }

 private:
  [[noreturn]] void refuse(const std::string& cause) const;
  void check_contents() const;
  void lock(const File& file) const;
  void lock_log();

  std::filesystem::path path_;
  Earlier earlier_;
  // Both are locked: NFS cannot lock a folder, and users move logs.
  std::optional<File> folder_;
  std::optional<File> log_;
};

}  // namespace quench::io
