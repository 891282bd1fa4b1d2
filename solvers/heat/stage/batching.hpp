// Whether the members of a batch can share a stage of heat. They share what the host works out for
// the cells, so whatever differs between them must need no averaging of its own.
#pragma once

#include "solvers/heat/core/problem.hpp"

namespace quench::heat {

bool can_share_cells(const HeatProblem& problem, std::size_t stage);

// Whether the members of a batch may need different numbers of RKL2's stages.
bool may_differ_in_stiffness(const Model& model);

}  // namespace quench::heat
