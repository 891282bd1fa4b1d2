#include "solvers/operators/spectral_operators.hpp"

#include "solvers/operators/seams.hpp"
#include "solvers/stage/white_noise.hpp"

namespace quench {

Expr SpectralOperators::operator()(const Expr& expr) {
  const Expr periodic = without_ramps(expr, grid_, periodic_axes(conditions_.boundaries));
  return with_draws(derivatives_(integrals_(periodic)));
}

void SpectralOperators::for_each_set(
    const std::function<void(const SpectralDerivatives&)>& visit) const {
  for (const Reductions& sums : integrals_.rounds()) {
    SpectralDerivatives in_round(grid_, conditions_, kinks_);
    for (const NamedReduction& sum : sums) in_round(sum.term);
    visit(in_round);
  }
  visit(derivatives_);
}

FieldCount SpectralOperators::fields() const {
  FieldCount most;
  for_each_set([&](const SpectralDerivatives& set) { most = max(most, set.fields()); });
  return most;
}

void SpectralOperators::prepare(Domain& domain) {
  transforms_ = derivatives_.prepare(domain);
  integrals_.prepare([&](Reductions sums) -> Integrals::Round {
    SpectralDerivatives in_round(grid_, conditions_, kinks_);
    for (NamedReduction& sum : sums) sum.term = with_draws(in_round(sum.term));
    return [transforms = std::make_shared<SpectralPipeline>(in_round.prepare(domain)),
            add_up = Integrals::of_point_values(domain)(sums)](const Bindings& given) -> Kernel& {
      transforms->run(given);
      return add_up(given);
    };
  });
}

const Bindings& SpectralOperators::run(const Bindings& given) {
  const Bindings& integrals = integrals_.run(given);
  transforms_.value().run({given, integrals});
  return integrals;
}

}  // namespace quench
