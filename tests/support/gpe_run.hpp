// Runs a Gross-Pitaevskii deck on a back end, without files.
#pragma once

#include <string>
#include <vector>

#include "io/deck/deck.hpp"
#include "tests/support/arrays.hpp"

namespace quench::test {

// A 3D cloud with every term of the equation depending on time, and every kind of output formula.
io::Deck busy_deck(const std::vector<std::string>& overrides = {});

struct Outcome {
  Values psi;
  Row row;
};

// The end of the last stage, on this rank alone.
Outcome run_deck(const io::Deck& deck, Backend& backend);

}  // namespace quench::test
