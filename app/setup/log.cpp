#include "app/setup/log.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "solvers/base/errors.hpp"
#include "solvers/comm/mpi_session.hpp"

namespace quench::app {
namespace {

constexpr const char* kClearLine = "\r\033[K";

// mpirun gives each rank a pseudo-terminal even in a batch job, so what counts is where mpirun's
// own output goes.
bool output_is_watched() {
  if (isatty(STDOUT_FILENO) == 0) return false;
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return true;
  std::error_code unknown;
  const std::string target =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/1", getppid()), unknown);
  return target.starts_with("/dev/pts/") &&
         target != std::filesystem::read_symlink("/proc/self/fd/1", unknown);
}

// A closed terminal is no reason to stop a run, so the result is not checked.
void put(std::FILE* stream, const std::string& text) {
  std::fputs(text.c_str(), stream);
  std::fflush(stream);
}

}  // namespace

Log::Log(Communicator world, bool is_silent)
    : world_(std::move(world)),
      live_(world_.is_root() && output_is_watched()),
      is_silent_(is_silent) {}

void Log::print(std::FILE* stream, const std::string& line) {
  if (is_silent_) return;
  if (std::exchange(status_shown_, false)) put(stdout, kClearLine);
  put(stream, line + "\n");
  if (file_) {
    file_->append(line + "\n");
  } else {
    backlog_ += line + "\n";
  }
}

void Log::say(const std::string& line) {
  if (world_.is_root()) print(stdout, line);
}

void Log::warn(const Warning& warning) {
  if (!world_.is_root() || !warned_.insert(warning.topic).second) return;
  print(stderr, "warning: " + warning.text);
  warnings_.push_back(warning.text);
}

void Log::warn_all(const std::vector<Warning>& warnings) {
  for (const Warning& warning : warnings) warn(warning);
}

void Log::copy_to(io::File file) { file_.emplace(std::move(file)).append(backlog_); }

// Line wrapping is switched off, so that a narrow terminal cuts the line short.
void Log::show_status(const std::string& line) {
  put(stdout, fmt::format("{}\033[?7l{}\033[?7h", kClearLine, line));
  status_shown_ = true;
}

void Log::print_error(const std::string& message) {
  try {
    print(stderr, "error: " + message);
  } catch (const std::system_error&) {
    file_.reset();  // The disk is full, but the message has reached the screen.
  }
}

int Log::reporting_failure(const std::function<int()>& work) {
  constexpr int kSystemFailure = static_cast<int>(Failure::kSystem);
  try {
    return work();
  } catch (const SharedError& error) {
    if (world_.is_root()) print_error(error.what());
    return static_cast<int>(error.failure());
  } catch (const std::exception& error) {
    if (world_.size() == 1) {
      print_error(error.what());
      return kSystemFailure;
    }
    print_error(fmt::format("rank {}: {}", world_.rank(), error.what()));
    MpiSession::abort(kSystemFailure);
  }
}

}  // namespace quench::app
