// Runs a problem on a back end, without files.
#pragma once

#include "app/driver/simulation.hpp"
#include "tests/support/arrays.hpp"

namespace quench::test {

struct Outcome {
  Values state;  // see whole_state
  DiagnosticsRow row;
};

// Returns each field of a state file in turn, over the whole grid.
Values whole_state(app::Simulation& simulation);

// Runs all the stages, and returns the end of the last. The ranks must be as many as the problem
// uses.
Outcome run_problem(const Problem& problem, Backend& backend,
                    const Communicator& ranks = Communicator::self(),
                    const TransportOptions& transport = {});

// Expects the final state and every column to match the CPU back end's, within a relative
// tolerance.
void expect_as_on_the_cpu(const Problem& problem, Backend& backend, double tolerance);

}  // namespace quench::test
