// laplacian, dx, dy, dz and diffuse. Where calculus cannot take a derivative, it stays in the
// formula as an operator, for a solver to work out on its grid.
#pragma once

#include "kernels/formula/functions.hpp"

namespace quench::formula {

constexpr int kMaxOperatorDepth = 8;

// How far the chain rule carries an operator into a smooth formula.
enum class ChainRule : std::uint8_t {
  kWithoutFields,  // only through one that has no fields; this keeps conservation laws
  kDownToFields,   // so that dx(phase) knows no branch cut
};

// By name.
std::map<std::string, Function> operator_functions(int dimensions, ChainRule rule);

// The axes that an operator sums over.
inline AxisSet axes_of(const Expr& node) { return static_cast<AxisSet>(node.leaf().id); }

}  // namespace quench::formula
