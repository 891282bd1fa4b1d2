// All the operators in a spectral stage's formulas: first the integrals, whose integrands may hold
// derivatives, and then the derivatives and multipliers that stand outside them.
#pragma once

#include <memory>
#include <optional>

#include "solvers/operators/spectral_derivatives.hpp"
#include "solvers/stage/integrals.hpp"

namespace quench {

class SpectralOperators {
 public:
  // Takes no memory on the device.
  SpectralOperators(const Grid& grid, const BoundaryConditions& conditions,
                    SpectralDerivatives::Kinks kinks = SpectralDerivatives::Kinks::kExpanded)
      : grid_(grid),
        conditions_(conditions),
        kinks_(kinks),
        integrals_(grid),
        derivatives_(grid, conditions, kinks) {}

  // A formula of the state's fields, with loads in place of its operators and draws in place of its
  // white noise.
  Expr operator()(const Expr& expr);

  [[nodiscard]] bool empty() const {
    return integrals_.empty() && derivatives_.fields().complex == 0;
  }
  // The fields of kDerived that run() writes. The first `results` of them are not free afterwards.
  [[nodiscard]] FieldCount fields() const;
  [[nodiscard]] FieldCount results() const { return derivatives_.fields(); }
  // Calls `visit` with the derivatives of each round of integrals, and then with the outer ones.
  void for_each_set(const std::function<void(const SpectralDerivatives&)>& visit) const;

  // Builds the kernels. Call it once all formulas have been given.
  void prepare(Domain& domain);
  // Collective. Works the operators out, and binds the integrals.
  const Bindings& run(const Bindings& given);

 private:
  Grid grid_;
  BoundaryConditions conditions_;
  SpectralDerivatives::Kinks kinks_;
  Integrals integrals_;
  SpectralDerivatives derivatives_;
  std::optional<SpectralPipeline> transforms_;
};

}  // namespace quench
