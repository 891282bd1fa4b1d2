// What a deck asks of the search for a ground state, beyond H and the tolerance.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "solvers/gpe/core/symmetry.hpp"

namespace quench::gpe {

struct Search {
  Symmetry symmetry;  // as the stage spells it out
  std::string symmetry_origin;
  // Whether the search holds a parity, or a winding, that its start has. It does so if the symmetry
  // is "auto" and the deck has given the start that shape.
  bool keeps_parity = false;
  bool keeps_winding = false;

  std::optional<int> starts;
  std::optional<double> roton;     // the wavenumber at which gpe.nonlocal may make a crystal
  bool begins_with_guess = false;  // rather than with a state that the deck gives or inherits

  std::vector<std::string> ignored_keys;  // the deck's keys that have no effect on this stage
};

}  // namespace quench::gpe
