// The names in a run directory, and the rules for taking one over. For one rank to use.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/file/files.hpp"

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

// While this file exists, the run's other files are being deleted, and count for nothing.
constexpr const char* kOverwriteMark = "OVERWRITING";
// How the log's line for a checkpoint begins. It shows that there was one, after they are all gone.
constexpr const char* kCheckpointNotice = "  checkpoint at step ";

// Relative to the run directory.
std::string state_file(Index stage_number);
std::string solid_mask_file(Index stage_number);
std::string checkpoint_file(Index number);

// The numbers of the files that are there, in rising order.
std::vector<Index> checkpoint_numbers(const std::filesystem::path& directory);
std::vector<Index> state_numbers(const std::filesystem::path& directory);

// What a directory holds of an earlier run, from the least to the most.
enum class Traces : std::uint8_t {
  kNone,      // no run, or one that is being overwritten
  kNoFrames,  // a run that has written at most its tables
  kFrames,
  kRestartPoint,  // a run that has written a checkpoint or a state, even one that is now gone
};
Traces traces_in(const std::filesystem::path& directory);

class RunDirectory {
 public:
  enum class Earlier : std::uint8_t { kRefuse, kOverwrite, kResume };  // what to do with such a run

  // Throws an InputError if the run may not use the directory. Changes nothing, but keeps other
  // runs out of one that exists.
  RunDirectory(std::filesystem::path path, Earlier earlier);

  // Throws an InputError if starting afresh would delete one of these.
  void protect(const std::vector<std::filesystem::path>& inputs) const;

  // Makes the directory, and deletes an earlier run's files. Gives the log, unless the user is
  // sending the program's output to that very file.
  [[nodiscard]] std::optional<File> claim_afresh();
  // Deletes drafts, the files of later stages, and the `superseded` checkpoints and states. Damaged
  // checkpoints get a name under which they no longer count. Gives the log.
  [[nodiscard]] File claim_to_resume(Index stage_number,
                                     const std::vector<std::filesystem::path>& superseded,
                                     const std::vector<std::filesystem::path>& damaged);
  // Only a run that has ended has one.
  void remove_summary() const { std::filesystem::remove(path_ / kSummaryFile); }

 private:
  [[noreturn]] void refuse(const std::string& cause) const;
  void check_contents() const;
  void lock(const File& file) const;
  void lock_log();
  // Gives the log new content in a new file, because a copy of the run by hard links shares the
  // old.
  void replace_log(std::string_view text);
  void delete_run();

  std::filesystem::path path_;
  Earlier earlier_;
  bool held_run_ = false;  // when it was opened
  // Both are locked: NFS cannot lock a folder, and users move logs.
  std::optional<File> folder_;
  std::optional<File> log_;
};

}  // namespace quench::io
