// A deck's formulas see the state through numbered variables, such as Re psi or the density.
#pragma once

#include <vector>

#include "kernels/formula/value.hpp"

namespace quench {

// Each variable's definition, in terms of the state's fields.
using Variables = std::vector<formula::Expr>;

// Replaces variables by their definitions.
inline formula::Rewriter resolver(Variables variables) {
  using formula::Expr;
  return formula::Rewriter(
      [variables = std::move(variables)](const Expr& node) -> std::optional<Expr> {
        if (node.op() != formula::Op::kVariable) return std::nullopt;
        return variables.at(node.leaf().id);
      });
}

}  // namespace quench
