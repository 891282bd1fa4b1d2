// The functions integral, mean and white_noise, whose values a solver must supply.
#pragma once

#include "kernels/formula/functions.hpp"

namespace quench::formula {

std::map<std::string, Function> integrals_and_noise();

}  // namespace quench::formula
