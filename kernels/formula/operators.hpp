// laplacian, dx, dy, dz and diffuse. Where calculus cannot take a derivative, it stays in the
// formula as an operator, for a solver to work out on its grid.
#pragma once

#include "kernels/formula/functions.hpp"

namespace quench::formula {

constexpr int kMaxOperatorDepth = 8;

// Writes variables such as a density in terms of the fields.
using SpellOut = std::function<Expr(const Expr&)>;

// By name. The chain rule carries them through a smooth formula that has no fields; one that has
// stays whole, which keeps conservation laws. With `spell_out` it goes on down to the fields, so
// that dx(phase) knows no branch cut.
std::map<std::string, Function> operator_functions(int dimensions, const SpellOut& spell_out = {});

// The axes that an operator sums over.
inline AxisSet axes_of(const Expr& node) { return static_cast<AxisSet>(node.leaf().id); }

}  // namespace quench::formula
