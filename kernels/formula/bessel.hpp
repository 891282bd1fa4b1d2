// The Bessel functions of the formula language, for a constant whole order and a real argument.
#pragma once

#include "kernels/formula/functions.hpp"

namespace quench::formula {

// The function that kBesselJ, kBesselY or kBesselI stands for, with an order of either sign.
Expr bessel(Op family, int order, const Expr& x);

// bessel_j, bessel_y and bessel_i, and the short names j0, j1, y0 and y1.
std::map<std::string, Function> bessel_functions();

// The short names are also common names of parameters and fields, which hide them.
bool is_short_bessel_name(const std::string& name);

}  // namespace quench::formula
