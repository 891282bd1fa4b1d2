// Differential operators by Fourier transforms along one axis at a time. Each result is real, and
// fills one part of a complex field of the family kDerived. On an axis that is not periodic, the
// fields must obey homogeneous Dirichlet conditions.
#pragma once

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/stage/state.hpp"

namespace quench {

// Rewrites diffuse() in terms of first derivatives.
Rewriter without_diffusion();

// The load of a stage's derivative of that number. A complex derived field holds two of them.
Expr derived_value(int number, bool complex);
FieldCount derived_fields(std::size_t derivatives, bool complex);

class SpectralDerivatives {
 public:
  // Takes no memory on the device.
  SpectralDerivatives(Grid grid, const Boundaries& boundaries)
      : grid_(std::move(grid)), boundaries_(boundaries) {}
  SpectralDerivatives(const SpectralDerivatives&) = delete;
  SpectralDerivatives& operator=(const SpectralDerivatives&) = delete;
  ~SpectralDerivatives() = default;

  // A formula of the state's fields, with loads in place of its operators.
  Expr operator()(const Expr& expr) { return replace_(merge_(spell_out_(expr))); }
  [[nodiscard]] FieldCount fields() const { return derived_fields(operators_.size(), kComplex); }

  // The sweeps that compute all the operators so far.
  [[nodiscard]] SpectralPipeline prepare(Domain& domain) const;

 private:
  // Records an operator, and gives the load of its result. Other nodes stay as they are.
  Expr note(const Expr& node);
  // The wall axes along which the formula is odd about the faces.
  [[nodiscard]] AxisSet odd_axes(const Expr& expr) const;
  void add_sweep(SpectralPipeline& pipeline, int number, int axis, double shift, bool adds) const;

  Grid grid_;
  Boundaries boundaries_;
  std::vector<Expr> operators_;  // their arguments contain no operators
  std::vector<AxisSet> odd_;     // the odd_axes() of each operator's result
  Rewriter spell_out_ = without_diffusion();
  Rewriter merge_ = formula::merger();
  Rewriter replace_{[](const Expr& /*node*/) { return std::nullopt; },
                    [this](const Expr& node) { return note(node); }};
};

}  // namespace quench
