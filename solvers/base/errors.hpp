// Errors and warnings for the user. Every rank throws a SharedError together, so that one can
// report it and all can end cleanly. Any other exception is known to one rank only, and aborts the
// job.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace quench {

// The values are the program's exit statuses.
enum class Failure : std::uint8_t { kSystem = 1, kInput = 2, kNumerical = 3 };

// What is wrong at the first stage's start is the deck's fault, and no work has been done.
constexpr Failure failure_in(std::size_t stage) {
  return stage == 0 ? Failure::kInput : Failure::kNumerical;
}

class SharedError : public std::runtime_error {
 public:
  SharedError(Failure failure, const std::string& message)
      : std::runtime_error(message), failure_(failure) {}

  [[nodiscard]] Failure failure() const { return failure_; }

 private:
  Failure failure_;
};

struct InputError : SharedError {
  explicit InputError(const std::string& message) : SharedError(Failure::kInput, message) {}
};

struct NumericalError : SharedError {
  explicit NumericalError(const std::string& message) : SharedError(Failure::kNumerical, message) {}
};

// Advice for the user that does not stop the run.
struct Warning {
  std::string topic;  // a run prints one warning for each topic
  std::string text;
};

}  // namespace quench
