// The checks that stop a run which cannot give the right answer: their names, their thresholds, and
// what one of them has found. docs/checks.md says what each measures.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace quench {

// Where several checks fail at once, the first is the likeliest cause of the others.
enum class Check : std::uint8_t { kSampling, kEdge, kSpectralTail, kDrift };

// The keys of [checks], in the order of Check.
constexpr std::array kCheckNames{"sampling", "edge", "spectral_tail", "drift"};

constexpr const char* name_of(Check check) { return kCheckNames[static_cast<std::size_t>(check)]; }

// One measurement of a check.
struct Finding {
  Check check;
  double value;
  // Sentences that say what was measured, what causes too large a value, and what would cure it.
  std::string diagnosis;
};

struct Checks {
  // In the order of Check. A check that is off has no threshold.
  std::array<std::optional<double>, kCheckNames.size()> thresholds{1e-2, 1e-3, 1e-3, 1e-3};

  [[nodiscard]] const std::optional<double>& operator[](Check check) const {
    return thresholds[static_cast<std::size_t>(check)];
  }
  [[nodiscard]] bool are_off() const { return thresholds == decltype(thresholds){}; }
  [[nodiscard]] bool is_exceeded(Check check, double value) const {
    const std::optional<double>& threshold = (*this)[check];
    return threshold && value > *threshold;
  }
  // The message that stops a run: the diagnosis, and then how to turn the check off.
  [[nodiscard]] std::string message(const std::string& origin, const Finding& finding) const;
};

}  // namespace quench
