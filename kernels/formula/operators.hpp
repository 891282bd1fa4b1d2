// The functions laplacian, diffuse, dx, dxx and their like. A derivative that cannot be taken
// symbolically stays in the formula as an operator, for a solver to discretise on its grid.
#pragma once

#include "kernels/formula/functions.hpp"

namespace quench::formula {

constexpr int kMaxOperatorDepth = 8;

// Writes variables such as a density in terms of the fields.
using SpellOut = std::function<Expr(const Expr&)>;

// The derivative functions by name. The chain rule differentiates a smooth formula that has no
// fields. A formula with fields stays whole under the operator, which keeps conservation laws. With
// `spell_out`, the chain rule goes on down to the fields, so that dx(phase) meets no branch cut.
// Areas grow as x to the `radial_power`: 1 in a cylinder, and 2 in a sphere.
std::map<std::string, Function> operator_functions(int dimensions, const SpellOut& spell_out = {},
                                                   int radial_power = 0);

// A deck's derivatives as operator nodes, even of formulas that the chain rule could differentiate.
std::map<std::string, Function> literal_operator_functions(int dimensions);
// Applies the Cartesian chain rule that literal_operator_functions() leaves out.
Expr with_chain_rule(const Expr& formula);

// Gives the result of a call, or throws a FormulaError if its operators nest too deep.
Value within_depth(const Value& result, const Call& call);

// The axes that an operator sums over.
inline AxisSet axes_of(const Expr& node) { return static_cast<AxisSet>(node.leaf().id); }

}  // namespace quench::formula
