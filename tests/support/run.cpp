#include "tests/support/run.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "kernels/cpu/backend.hpp"

namespace quench::test {

Values whole_state(app::Simulation& simulation) {
  Values values;
  for (const NamedFormula& field : simulation.problem().state_fields())
    std::ranges::copy(simulation.field(field.name), std::back_inserter(values));
  return values;
}

Outcome run_problem(const Problem& problem, Backend& backend, const Communicator& ranks,
                    const TransportOptions& transport) {
  app::Simulation simulation(problem, backend, ranks, transport);
  for (simulation.start();; simulation.next_stage()) {
    simulation.advance_to(simulation.stage().end());
    if (simulation.stage_index() + 1 == problem.stages.size())
      return {whole_state(simulation), simulation.diagnostics()};
  }
}

void expect_as_on_the_cpu(const Problem& problem, Backend& backend, double tolerance) {
  const Outcome expected = run_problem(problem, *cpu::make_backend(FftChoice::kAuto));
  const Outcome actual = run_problem(problem, backend);
  EXPECT_LT(relative_error(actual.state, expected.state), tolerance);
  for (const auto& [column, value] : expected.row) {
    EXPECT_NEAR(actual.row.at(column), value, tolerance * (1 + std::fabs(value))) << column;
  }
}

}  // namespace quench::test
