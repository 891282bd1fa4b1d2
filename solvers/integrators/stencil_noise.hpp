// Works the terms with white noise out into fields, which force every stage of a step alike. For
// additive noise, a stationary variance then errs only by (rate dt)^2 / 12.
#pragma once

#include "solvers/integrators/time_integrator.hpp"
#include "solvers/operators/stencil_formulas.hpp"

namespace quench {

class StencilNoise {
 public:
  // `complex` says how each field is stored. `halos` must outlive the noise.
  StencilNoise(Domain& domain, std::span<const Value> rates, const DifferenceScheme& scheme,
               const std::vector<bool>& complex, HaloExchange& halos);

  // The load that stands for the noise in a field's rate, or 0.
  [[nodiscard]] const Value& forcing(int field) const { return forcings_[field]; }

  // Collective. Fills `forcings`, which are like `u`, for the next step, and binds them.
  Bindings draw(const FieldSet& u, const FieldSet& forcings, const Steps& next);

 private:
  std::vector<Value> forcings_;
  Integrals integrals_;
  std::optional<StencilKernel> kernel_;
};

}  // namespace quench
