// Operators by transforms along one axis at a time. Each result fills one part of a complex field,
// from kFirstDerivedSlot on. Between walls the fields must be 0 on the faces.
#pragma once

#include "solvers/exec/grid_kernel.hpp"

namespace quench {

// The same formula, with diffuse() spelt out in slopes.
formula::Rewriter without_diffusion();

// Derivative i of a stage lies in this slot, in fields of that type.
formula::Expr derived_value(int number, const ArrayType& type);
int derived_fields(std::size_t count, const ArrayType& type);

class SpectralDerivatives {
 public:
  // Takes no memory on the device.
  SpectralDerivatives(const Grid& grid, const Boundaries& boundaries);
  SpectralDerivatives(const SpectralDerivatives&) = delete;
  SpectralDerivatives& operator=(const SpectralDerivatives&) = delete;
  ~SpectralDerivatives() = default;

  // A formula of the fields in the first slots, with loads in place of its operators.
  formula::Expr operator()(const formula::Expr& expr) { return replace_(merge_(spell_out_(expr))); }
  [[nodiscard]] int fields() const { return derived_fields(operators_.size(), {}); }

  // They work out all the operators so far, in order.
  [[nodiscard]] std::vector<GridKernel> prepare(Domain& domain) const;

 private:
  formula::Expr note(const formula::Expr& node);
  // The wall axes along which the formula is odd about the faces.
  [[nodiscard]] AxisSet odd_axes(const formula::Expr& expr) const;
  [[nodiscard]] SweepSpec sweep(Domain& domain, int number, int axis, double shift,
                                bool adds) const;

  Grid grid_;
  Boundaries boundaries_;
  std::vector<formula::Expr> operators_;  // their arguments have none
  std::vector<AxisSet> odd_;              // of their results
  formula::Rewriter spell_out_ = without_diffusion();
  formula::Rewriter merge_ = formula::merger();
  formula::Rewriter replace_;
};

}  // namespace quench
