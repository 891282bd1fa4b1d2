// Runs a problem on a back end, without files.
#pragma once

#include "solvers/problem/problem.hpp"
#include "tests/support/arrays.hpp"

namespace quench::test {

struct Outcome {
  Values state;  // each field of a state file in turn, over the whole grid
  DiagnosticsRow row;
};

Values whole_state(const Problem& problem, Domain& domain, const State& state);

// The end of the last stage. The ranks must be as many as the problem uses.
Outcome run_problem(const Problem& problem, Backend& backend,
                    const Communicator& ranks = Communicator::self(),
                    const TransportOptions& transport = {});

// Of the state and of every column.
void expect_as_on_the_cpu(const Problem& problem, Backend& backend, double tolerance);

}  // namespace quench::test
