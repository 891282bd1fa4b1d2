#include "solvers/operators/spectral_integrals.hpp"

#include <memory>

#include "solvers/operators/spectral_derivatives.hpp"

namespace quench {

Integrals::MakeRound sums_by_transforms(Domain& domain, const Boundaries& boundaries) {
  return [&domain, boundaries](Reductions sums) -> Integrals::Round {
    SpectralDerivatives derivatives(domain.grid(), boundaries);
    for (NamedReduction& sum : sums) sum.term = derivatives(sum.term);
    return [transforms = std::make_shared<SpectralPipeline>(derivatives.prepare(domain)),
            add_up = Integrals::of_point_values(domain)(sums)](const Bindings& given) -> Kernel& {
      transforms->run(given);
      return add_up(given);
    };
  };
}

FieldCount fields_for_transforms(const Integrals& integrals, const Grid& grid,
                                 const Boundaries& boundaries) {
  FieldCount most;
  for (const Reductions& sums : integrals.rounds()) {
    SpectralDerivatives derivatives(grid, boundaries);
    for (const NamedReduction& sum : sums) derivatives(sum.term);
    most = max(most, derivatives.fields());
  }
  return most;
}

}  // namespace quench
