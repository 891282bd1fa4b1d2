// Small decks for unit tests, each of which exercises much of one solver.
#pragma once

#include <string>
#include <vector>

#include "io/deck/deck.hpp"

namespace quench::test {

// A 3D cloud with every term of the equation depending on time, and every kind of output formula.
io::Deck busy_deck(const std::vector<std::string>& overrides = {});

// Seven Euler steps of a rough field, on a grid that needs two tiles along x and two along y.
io::Deck heat_deck(const std::vector<std::string>& overrides = {});

// Two stencil steps of two rough fields in a periodic plane.
io::Deck equations_deck(const std::vector<std::string>& overrides = {});

}  // namespace quench::test
