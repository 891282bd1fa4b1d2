#include "tests/support/gpe_run.hpp"

#include "solvers/user_columns.hpp"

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

Outcome run_deck(const io::Deck& deck, Backend& backend) {
  const Problem& problem = *deck.problem;
  Domain domain(backend, Communicator::self(), problem.grid, problem.field_type());
  const std::unique_ptr<Solver> solver = problem.start(domain);
  Outcome outcome;
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    const Stage& stage = problem.stages[index];
    const std::unique_ptr<Stepper> stepper = solver->begin_stage(index);
    while (!stepper->finished()) stepper->advance(1);
    State state = stepper->state();
    outcome.psi = read_values(backend, state.fields.front()->memory.get(), problem.field_type(),
                              problem.grid.whole().points());
    outcome.row = UserColumns(domain, stage, problem.variables())
                      .measure(state, stage.clock_at(stepper->step()));
    outcome.row.merge(stepper->diagnose(std::move(state)));
  }
  return outcome;
}

}  // namespace quench::test
