// The small oscillations about a stationary state, as a stepper hands them to the outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "solvers/fields/field.hpp"

namespace quench {

struct Mode {
  Index number = 0;  // its place in the spectrum, from 1
  double frequency = 0;
  double growth = 0;
  double residual = 0;
  std::optional<double> angular_momentum{};
  FieldSet fields{};  // complex; one for each of ModeFinder::mode_datasets()
};

// The further interface of the stepper of a stage that finds modes.
class ModeFinder {
 public:
  virtual ~ModeFinder() = default;

  [[nodiscard]] virtual std::vector<std::string> mode_datasets() const = 0;
  // Once the stage has finished: the modes that have converged.
  [[nodiscard]] virtual std::vector<Mode> modes() const = 0;
};

}  // namespace quench
