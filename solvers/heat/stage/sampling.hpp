// The check `sampling` for heat: the formulas that averaging and the steps cannot follow. It works
// on the host from the formulas alone, so all ranks agree.
#pragma once

#include "solvers/heat/core/problem.hpp"

namespace quench::heat {

// What the check finds in a stage, each with the origin of the formula to blame.
std::vector<std::pair<std::string, Finding>> unfollowed_formulas(const HeatProblem& problem,
                                                                 std::size_t index);

}  // namespace quench::heat
