#pragma once

#include "io/deck/deck.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {

constexpr const char* kDeck = R"toml([parameters]
width = "2 * half"
half = 1.5
[grid]
points = [32, "4 * 4"]
x = ["-width", "width"]
y = [0, 1]
[gpe]
potential = "x^2/2"
g = "half"
[initial]
psi = "exp(-x^2)"
[[stage]]
duration = 1
dt = 0.3
[[stage]]
set = { half = 4 }
duration = 0.3
dt = 0.1
[output]
probes = { middle = [0, 0.5] }
)toml";

inline std::string edited(const std::string& from, const std::string& to) {
  std::string text = kDeck;
  return text.replace(text.find(from), from.size(), to);
}

inline std::string refusal(const std::string& text,
                           const std::vector<std::string>& overrides = {}) {
  try {
    parse_deck(text, "deck.toml", overrides);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace quench::io
