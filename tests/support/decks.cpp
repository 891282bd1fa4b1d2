#include "tests/support/decks.hpp"

namespace quench::test {

io::Deck busy_deck(const std::vector<std::string>& overrides) {
  constexpr const char* kDeck = R"toml(
[grid]
points = [18, 16, 20]
x = [-5, 5]
y = [-5, 6]
z = [-4, 4]

[boundary]
z = "wall"

[gpe]
potential = "((x - sin(t))^2 + y^2 + z^2)/2 + exp(-x^2 - y^2)"
g = "20 + t + tanh(x)"
rotation = "0.3 + t"

[initial]
psi = "exp(-(x^2 + y^2 + z^2)/3 + i*y) * (1 + 0.01*noise())"

[[stage]]
duration = 0.03
dt = 0.01

[output]
integrals = { centre = "x * density" }
minima = { lowest = "re(psi)" }
probes = { spot = [0.3, 0.2, -0.1] }
)toml";
  return io::parse_deck(kDeck, "busy.toml", overrides);
}

io::Deck heat_deck(const std::vector<std::string>& overrides) {
  constexpr const char* kDeck = R"toml(
[grid]
points = [59, 30, 5]
x = [0, 3]
y = [0, 2]
z = [0, 0.4]

[heat]
conductivity = [1, 2, 0.5]
capacity = 1.5

[boundary]
x_min = { temperature = "1 + t" }
x_max = { convection = 3, ambient = 2 }
y_min = { flux = -1 }
z_max = { temperature = 0 }

[initial]
T = "uniform()"

[[stage]]
method = "euler"
duration = 0.0028
dt = 0.0004
)toml";
  return io::parse_deck(kDeck, "heat.toml", overrides);
}

io::Deck equations_deck(const std::vector<std::string>& overrides) {
  constexpr const char* kDeck = R"toml(
[grid]
points = [70, 21]
x = [0, 40]
y = [0, 15]

[equations]
u = "laplacian(u) - u*v^2 + 0.1*sin(x - t)"
v = "0.5*laplacian(v) + u*v^2 - dx(v)"

[initial]
u = "uniform()"
v = "uniform()"

[[stage]]
duration = 0.002
dt = 0.001
)toml";
  return io::parse_deck(kDeck, "equations.toml", overrides);
}

}  // namespace quench::test
