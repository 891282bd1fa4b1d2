// Prints messages, warnings and errors, and copies them to the log file. All ranks may call it, but
// only the root prints, unless another rank fails alone.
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
  // A silent log drops all its lines.
  explicit Log(Communicator world, bool is_silent = false);

  void say(const std::string& line);
  // Each topic is warned of only once.
  void warn(const Warning& warning);
  void warn_all(const std::vector<Warning>& warnings);
  // The warnings so far, which only the root has.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  // From now on, lines also go to `file`, after those printed so far.
  void copy_to(io::File file);

  // Whether a person is watching, so that a line can be redrawn in place.
  [[nodiscard]] bool is_live() const { return live_; }
  // Shows a line that the next line of any kind replaces. The log file does not get it.
  void show_status(const std::string& line);

  // Returns the result of `work`, or reports its failure and returns the matching exit status. A
  // failure that the other ranks cannot know of ends the job.
  int reporting_failure(const std::function<int()>& work);

 private:
  void print(std::FILE* stream, const std::string& line);
  void print_error(const std::string& message);

  Communicator world_;
  bool live_;
  bool is_silent_;
  bool status_shown_ = false;
  std::set<std::string> warned_;  // the topics
  std::vector<std::string> warnings_;
  std::string backlog_;
  std::optional<io::File> file_;
};

}  // namespace quench::app
