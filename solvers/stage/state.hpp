// The fields of a problem at one time, and the arguments by which formulas read them.
#pragma once

#include <vector>

#include "solvers/exec/bindings.hpp"
#include "solvers/fields/domain.hpp"

namespace quench {

// Field i of the state is kState[i], and kDerived holds derivatives of the state.
constexpr ArrayArg kState = ArrayArg::field("state", kReal);
constexpr ArrayArg kDerived = ArrayArg::field("derived", kReal);

struct State {
  FieldSet fields;
  std::vector<Field> copies{};  // own the fields, where a stepper holds its state in another form
  // The results of DerivedFields. They are mutable because reading a field may transpose it.
  mutable std::vector<Field> derived{};

  [[nodiscard]] Bindings bindings() const {
    return {{kState, fields}, {kDerived, pointers(derived)}};
  }

  // Collective. Brings all the fields into that layout, and gives their bindings.
  [[nodiscard]] Bindings bindings_in(Domain& domain, Layout layout) const {
    for (Field* field : fields) domain.ensure_layout(*field, layout);
    for (Field& field : derived) domain.ensure_layout(field, layout);
    return bindings();
  }
};

// A deck's formulas see the state through numbered variables, such as Re psi or the density. This
// list defines each in terms of the state's fields.
using Variables = std::vector<Expr>;

// Replaces variables by their definitions.
inline Rewriter resolver(Variables variables) {
  return Rewriter([variables = std::move(variables)](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kVariable) return std::nullopt;
    return variables.at(node.leaf().id);
  });
}

}  // namespace quench
