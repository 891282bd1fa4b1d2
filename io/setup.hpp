// setup.json: what the deck's formulas came to, for programs that cannot evaluate them.
#pragma once

#include <string>

#include "solvers/problem.hpp"

namespace quench::io {

std::string print_setup(const Problem& problem);

}  // namespace quench::io
