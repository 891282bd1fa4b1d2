// Fourier multipliers: the functions fourier and inverse_laplacian, and the names of their symbols.
#pragma once

#include "kernels/formula/functions.hpp"

namespace quench::formula {

// kx, ky, kz and k2. A wavenumber along an axis that the grid lacks is 0.
std::map<std::string, Value> wavenumber_names(int dimensions);

// A symbol is split into two Hermitian ones, since each node of a formula must be real.
std::map<std::string, Function> multiplier_functions(int dimensions);

// The symbol of a kFourier node.
inline Value symbol_in(const Expr& node) { return {node.arguments()[1], node.arguments()[2]}; }

// The axes along which a symbol may change with the sign of the wavenumber, as far as its form
// shows.
AxisSet uneven_axes(const Value& symbol);

}  // namespace quench::formula
