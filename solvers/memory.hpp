// What a solver needs in order to go on exactly as it would have. It lists that once, by name, and
// the list serves both to save and to recall it. The names are part of the checkpoint format.
#pragma once

#include <map>
#include <variant>

#include "solvers/description.hpp"
#include "solvers/domain/domain.hpp"

namespace quench {

using Numbers = std::map<std::string, double>;

// References into a solver or a stepper.
struct Memory {
  std::map<std::string, Field*> fields{};
  std::map<std::string, std::variant<double*, Index*, int*, bool*>> numbers{};

  Memory& add(Memory more);
  // The numbers, and the layouts of the fields, which decide the order of later sums.
  [[nodiscard]] Numbers values() const;
};

// A memory as a file holds it. Asking for what it lacks throws an InputError.
struct Saved {
  std::string origin;
  Numbers numbers;
  std::function<ArrayFile(const std::string& name)> array;

  [[nodiscard]] double number(const std::string& name) const;
};

// Collective.
void recall(Domain& domain, const Saved& saved, const Memory& memory);

// Where in its stage a stepper begins.
struct Onset {
  Index step = 0;
  double elapsed = 0;
  // An earlier stepper's memory. Without it, the stepper takes the solver's fields as they are.
  const Saved* saved = nullptr;
};

}  // namespace quench
