// Formats sizes, durations and counts for messages, and measures wall-clock time.
#pragma once

#include <chrono>
#include <string>

#include "kernels/base/block.hpp"

namespace quench::app {

std::string format_bytes(double bytes);                     // "1.50 GiB"
std::string format_duration(double seconds);                // "0.42 s", "3m07s", "2h05m"
std::string counted(Index count, const std::string& noun);  // "1 rank", "2 ranks"

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace quench::app
