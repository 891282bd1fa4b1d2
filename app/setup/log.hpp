// Everything that the program prints. All ranks may call it, and the root alone speaks.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/file/files.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::app {

class Log {
 public:
  explicit Log(Communicator world);

  // For one rank. It drops what it is told.
  static Log silent();

  void say(const std::string& line);
  // Each topic is warned of only once.
  void warn(const Warning& warning);
  void warn_all(const std::vector<Warning>& warnings);

  // From now on, lines also go to `file`, after those said so far.
  void copy_to(io::File file);

  // Whether a person is watching, so that a line can be redrawn in place.
  [[nodiscard]] bool is_live() const { return live_; }
  // Stands until the next line of any kind, and is not kept.
  void show_status(const std::string& line);

  // Returns what `work` does, or reports its failure and returns the exit status for that. A
  // failure that the other ranks cannot know of ends the job.
  int reporting_failure(const std::function<int()>& work);

 private:
  void print(std::FILE* stream, const std::string& line);
  void print_error(const std::string& message);

  Communicator world_;
  bool live_;
  bool is_silent_ = false;
  bool status_shown_ = false;
  std::set<std::string> warned_;
  std::string backlog_;
  std::optional<io::File> file_;
};

}  // namespace quench::app
