// The terms of a formula with derivatives, and which of them are divergences.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "solvers/mesh/grid.hpp"

namespace quench {

// The number of the field that a leaf reads, as a deck's variable or as a load of the state.
std::optional<int> field_read_by(const Expr& leaf);

// Whether `expr` reads one of the chosen fields outside any integral.
bool reads_field(const Expr& expr, const std::function<bool(int field)>& chosen);

// How many times `expr` differentiates `field` along an axis, or else any formula.
int order_along(const Expr& expr, int axis, std::optional<int> field = {});

struct ScaledTerm {
  Expr factor;
  Expr node;

  // The product. The node need not be finite where the factor is 0.
  [[nodiscard]] Expr value() const {
    return factor.is_constant() ? factor * node : select(factor, factor * node, 0);
  }
  // Whether a term of a rate is the derivative of a flux along that axis.
  [[nodiscard]] bool is_divergence_along(int axis) const;
};

// A sum whose factors are the same at every point, as an integral is.
std::vector<ScaledTerm> uniformly_scaled_terms(const Expr& expr);
// A sum whose factors have no fields. Only what holds a derivative is taken apart.
std::vector<ScaledTerm> terms_of_rate(const Expr& rate);

// A formula as cofactor times one of its nodes, plus a rest. Both may still hold that node.
struct Factored {
  Expr cofactor;
  Expr rest;
};
Factored factored(const Expr& expr, const Expr& node);

// The derivatives in `expr` that stand under no other operator.
std::vector<Expr> outermost_derivatives(const Expr& expr);

// `expr` with dx(D dx(f)) as the compact d/dx (D df/dx) along these axes. Between walls the wide
// stencil would leave a sawtooth that nothing damps. A derivative of odd order stays as it is.
Expr with_compact_pairs(const Expr& expr, AxisSet axes);

}  // namespace quench
