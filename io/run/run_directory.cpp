#include "io/run/run_directory.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <thread>

#include "io/run/diagnostics_table.hpp"
#include "io/run/setup.hpp"
#include "io/series/names.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kDamagedSuffix = ".damaged";

// The report that quench-post writes. An old one would be mistaken for the new run's.
constexpr const char* kReportFile = "report.html";
constexpr const char* kReportOpening = "<!DOCTYPE html><!-- quench-post";

// The first number in a name, or 0 if there is none.
Index number_in(const std::string& name) {
  return std::strtoll(&name[std::min(name.find_first_of("0123456789"), name.size())], nullptr, 10);
}

// Whether a file belongs to the stage whose number it has.
bool is_of_stage(const std::string& name) {
  return std::ranges::any_of(std::array{state_file, solid_mask_file, modes_file, modes_table_file},
                             [&](auto* file_name) { return name == file_name(number_in(name)); });
}

// Whether Quench writes a file of this name, relative to the run directory.
bool is_ours(std::string name, std::span<const SeriesName> series) {
  if (name.ends_with(kTempSuffix)) name.resize(name.size() - kTempSuffix.size());
  const Index number = number_in(name);
  return is_of_stage(name) || name == checkpoint_file(number) ||
         name == checkpoint_file(number) + std::string(kDamagedSuffix) || name == kDeckFile ||
         name == kLogFile || name == kDiagnosticsFile || name == kSummaryFile ||
         name == kSetupFile || name == kVortexFile || name == kHandoverFile ||
         name == kMembersFile ||
         std::ranges::any_of(series, [&](const SeriesName& one) { return one.owns(name); });
}

// The sorted names of the files in `folder`, relative to the run directory.
std::vector<std::string> files_in(const fs::path& directory, const fs::path& folder) {
  std::vector<std::string> names;
  if (!fs::is_directory(directory / folder)) return names;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory / folder))
    names.push_back(folder / entry.path().filename());
  std::ranges::sort(names);
  return names;
}

// The numbers, in rising order, for which `file_name` gives one of the names.
std::vector<Index> numbers_of(const std::vector<std::string>& names,
                              std::string (*file_name)(Index)) {
  std::vector<Index> numbers;
  for (const std::string& name : names) {
    if (name == file_name(number_in(name))) numbers.push_back(number_in(name));
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::vector<std::string> our_files(const fs::path& directory) {
  std::vector series{SeriesName::of_snapshots()};
  for (const std::string& view : views_in(directory)) series.push_back(SeriesName::of_view(view));
  std::vector<fs::path> folders{"", kCheckpointFolder, kViewFolder};
  for (const SeriesName& one : series) folders.push_back(one.folder());
  std::vector<std::string> found;
  for (const fs::path& folder : folders) {
    std::ranges::copy_if(files_in(directory, folder), std::back_inserter(found),
                         [&](const std::string& name) { return is_ours(name, series); });
  }
  return found;
}

bool begins_with(const fs::path& path, const std::string& opening) {
  std::string text(opening.size(), '\0');
  std::ifstream(path).read(text.data(), std::ssize(text));
  return text == opening;
}

// The log is no sign of a run, because users redirect output to files of that name.
bool holds_run(const fs::path& directory) {
  return fs::exists(directory / kOverwriteMark) || !checkpoint_numbers(directory).empty() ||
         begins_with(directory / kDiagnosticsFile, DiagnosticsTable::header_opening()) ||
         is_setup(directory / kSetupFile);
}

bool log_mentions_checkpoint(const fs::path& directory) {
  std::ifstream log(directory / kLogFile);
  for (std::string line; std::getline(log, line);) {
    if (line.starts_with(kCheckpointNotice)) return true;
  }
  return false;
}

}  // namespace

std::string state_file(Index stage_number) { return fmt::format("state_{}.h5", stage_number); }
std::string solid_mask_file(Index stage_number) { return fmt::format("solid_{}.h5", stage_number); }
std::string modes_file(Index stage_number) { return fmt::format("modes_{}.h5", stage_number); }
std::string modes_table_file(Index stage_number) {
  return fmt::format("modes_{}.csv", stage_number);
}
std::string checkpoint_file(Index number) {
  return fmt::format("{}/{:09}.h5", kCheckpointFolder, number);
}

std::vector<Index> checkpoint_numbers(const fs::path& directory) {
  return numbers_of(files_in(directory, kCheckpointFolder), checkpoint_file);
}

std::vector<Index> state_numbers(const fs::path& directory) {
  return numbers_of(files_in(directory, ""), state_file);
}

Traces traces_in(const fs::path& directory) {
  if (!holds_run(directory) || fs::exists(directory / kOverwriteMark)) return Traces::kNone;
  if (!state_numbers(directory).empty() || log_mentions_checkpoint(directory))
    return Traces::kRestartPoint;
  Traces most = Traces::kNoFrames;
  for (const std::string& name : our_files(directory)) {
    const fs::path folder = fs::path(name).parent_path();
    if (name.ends_with(kTempSuffix) || folder.empty()) continue;
    most = std::max(most, folder == kCheckpointFolder ? Traces::kRestartPoint : Traces::kFrames);
  }
  return most;
}

RunDirectory::RunDirectory(fs::path path, Earlier earlier)
    : path_(std::move(path)), earlier_(earlier) {
  if (path_.empty()) throw InputError("--output: expected a directory's name");
  fs::path ancestor;
  for (const fs::path& part : path_) {
    ancestor /= part;
    if (!fs::exists(ancestor) || fs::is_directory(ancestor)) continue;
    throw InputError(ancestor.string() + ": this is a file; choose another --output");
  }
  if (fs::exists(path_)) lock(folder_.emplace(path_, File::Mode::kRead));
  held_run_ = holds_run(path_);
  // A run that is read-only may still be found to have finished.
  if (held_run_ && access((path_ / kLogFile).c_str(), W_OK) == 0) lock_log();
  check_contents();
}

void RunDirectory::refuse(const std::string& cause) const {
  throw InputError(path_.string() + ": " + cause);
}

void RunDirectory::lock_log() {
  if (!folder_) lock(folder_.emplace(path_, File::Mode::kRead));
  if (!log_) lock(log_.emplace(path_ / kLogFile, File::Mode::kAppend));
}

void RunDirectory::replace_log(std::string_view text) {
  write_atomically(path_ / kLogFile, text);
  log_.reset();
  lock_log();
}

void RunDirectory::lock(const File& file) const {
  // The ranks of a job that was just killed take a moment to go.
  constexpr int kTries = 30;
  constexpr std::chrono::milliseconds kPause(100);
  for (int tries = earlier_ == Earlier::kResume ? kTries : 1; !file.try_lock();) {
    if (--tries == 0) refuse("a run in progress is using this directory");
    std::this_thread::sleep_for(kPause);
  }
}

void RunDirectory::check_contents() const {
  std::vector<std::string> files = our_files(path_);
  // A job that was killed at its very start leaves these files, which are safe to replace.
  std::erase_if(files, [&](const std::string& name) {
    return name == TempFile::path_for(kDiagnosticsFile) ||
           (name == kLogFile && fs::is_empty(path_ / name));
  });
  if (files.empty()) return;
  if (!held_run_) {
    refuse(
        fmt::format("a run would replace {}, which Quench did not write; choose another --output",
                    (path_ / files.front()).string()));
  }
  if (earlier_ == Earlier::kRefuse) {
    refuse(
        "this holds an earlier run; add --resume to go on with it or --overwrite to replace it, "
        "or choose another --output");
  }
}

void RunDirectory::protect(const std::vector<fs::path>& inputs) const {
  for (const std::string& name : our_files(path_)) {
    for (const fs::path& input : inputs) {
      if (!fs::exists(path_ / name) || !fs::equivalent(path_ / name, input)) continue;
      refuse(fmt::format(
          "starting afresh would delete {}, which this run reads; choose another --output",
          input.string()));
    }
  }
}

// The deletion happens under kOverwriteMark, so that what a kill leaves is not mistaken for a
// complete run.
void RunDirectory::delete_run() {
  remove_summary();  // this also makes room for the mark on a full disk
  File(path_ / kOverwriteMark, File::Mode::kAppend).close();
  sync_path(path_);
  std::set<fs::path> folders;
  for (const std::string& name : our_files(path_)) {
    if (name != kLogFile) fs::remove(path_ / name);
    folders.insert((path_ / name).parent_path());
  }
  for (const fs::path& folder : folders) sync_path(folder);
  for (const std::string& view : views_in(path_)) {
    std::error_code not_empty;
    fs::remove(path_ / SeriesName::of_view(view).folder(), not_empty);
  }
  if (begins_with(path_ / kReportFile, kReportOpening)) fs::remove(path_ / kReportFile);
  replace_log("");
}

std::optional<File> RunDirectory::claim_afresh() {
  if (std::error_code error; !fs::create_directories(path_, error) && error) {
    throw std::system_error(error, path_.string() + ": cannot make the run directory");
  }
  lock_log();
  // Another job may have come, and even gone, since the check.
  if (holds_run(path_)) {
    if (!held_run_ && earlier_ != Earlier::kOverwrite)
      refuse("another run has just taken this directory");
    delete_run();
  }
  // The table's header marks the directory as a run's, so it is written before any other file.
  write_atomically(path_ / kDiagnosticsFile, DiagnosticsTable::header_opening() + "\n");
  fs::remove(path_ / kOverwriteMark);
  if (log_.value().size() > 0) return std::nullopt;
  return File(path_ / kLogFile, File::Mode::kAppend);
}

File RunDirectory::claim_to_resume(Index stage_number, const std::vector<fs::path>& superseded,
                                   const std::vector<fs::path>& damaged) {
  lock_log();
  if (fs::hard_link_count(path_ / kLogFile) > 1) replace_log(read_text_file(path_ / kLogFile));
  for (const fs::path& file : damaged)
    fs::rename(file, file.string() + std::string(kDamagedSuffix));
  for (const fs::path& file : superseded) fs::remove(file);
  for (const std::string& name : our_files(path_)) {
    if (name.ends_with(kTempSuffix) || (is_of_stage(name) && number_in(name) > stage_number)) {
      fs::remove(path_ / name);
    }
  }
  return {path_ / kLogFile, File::Mode::kAppend};
}

}  // namespace quench::io
