// Reads the keys that steer the search for a ground state: `symmetry` and `starts`.
#pragma once

#include "io/deck/scope.hpp"
#include "solvers/gpe/problem.hpp"

namespace quench::io {

gpe::Search read_search(const Entry& stage, const Scope& scope, const Grid& grid,
                        const gpe::Model& model);

// Call once all stages are read. Works out for each ground state whether its start is the deck's
// doing, given whether [initial] has a state.
void trace_starts(gpe::GpeProblem& problem, bool has_initial_state);

}  // namespace quench::io
