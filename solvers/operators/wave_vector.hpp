// The wavenumbers of a mode, as formulas of the point's indices or as numbers.
#pragma once

#include "kernels/formula/value.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

struct WaveVector {
  std::array<Expr, kAxes> k{};
  std::array<Expr, kAxes> is_nyquist{};

  [[nodiscard]] Expr squared() const { return square(k[0]) + square(k[1]) + square(k[2]); }

  // The symbol of a fourier() at this mode. One that is not finite at k = 0 counts as 0 there.
  [[nodiscard]] Value value_of(const Value& symbol) const {
    const Value value = symbol.each_part(Rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kWavenumber) return std::nullopt;
      return k.at(node.leaf().id);
    }));
    const Value known = symbol.im.is(0) ? Value(value.re) : value;
    return select(equal(squared(), 0) * non_finite(value.re + value.im), Value(0), known);
  }
};

}  // namespace quench
