// A deck's formulas see the state through numbered variables, such as Re psi or the density.
#pragma once

#include <vector>

#include "kernels/formula/value.hpp"

namespace quench {

struct Variable {
  formula::Expr definition;  // in terms of the state's fields
  bool is_density = false;   // never negative, and even about a wall; the others are odd about it
};

// Replaces variables by their definitions.
inline formula::Rewriter resolver(std::vector<Variable> variables) {
  using formula::Expr;
  return formula::Rewriter(
      [variables = std::move(variables)](const Expr& node) -> std::optional<Expr> {
        if (node.op() != formula::Op::kVariable) return std::nullopt;
        return variables.at(node.leaf().id).definition;
      });
}

}  // namespace quench
