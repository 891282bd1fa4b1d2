#include "solvers/integrators/stencil_noise.hpp"

#include "solvers/stage/state.hpp"
#include "solvers/stage/white_noise.hpp"

namespace quench {
namespace {

constexpr ArrayArg kNoiseForcing = ArrayArg::field("noise_forcing", kReal);

}  // namespace

StencilNoise::StencilNoise(Domain& domain, std::span<const Value> rates,
                           const DifferenceScheme& scheme, const std::vector<bool>& complex,
                           HaloExchange& halos)
    : forcings_(rates.size()), integrals_(domain.grid()) {
  std::vector<Value> noises;
  for (const Value& rate : rates) noises.push_back(noise_part(rate).each_part(integrals_));
  integrals_.prepare(sums_by_differences(domain, scheme, complex, halos));

  CoefficientCache none = CoefficientCache::none(domain);
  const DiscretizedFormulas terms = on_stencil(noises, domain.grid(), scheme, none);
  StencilKernelSpec spec{{.name = "white_noise", .arithmetic = domain.precision()},
                         terms.temporaries};
  for (Index field = 0; field < std::ssize(rates); ++field) {
    if (noises[field].is(0)) continue;
    const ArrayArg target = kNoiseForcing.as(complex[field])[field];
    spec.map.outputs.push_back({target, terms.values[field]});
    forcings_[field] = rates[field].complex ? target.value() : target.re();
  }
  const Ghosts ghosts{scheme.conditions, complex};
  if (!spec.map.outputs.empty()) kernel_.emplace(domain, spec, halos, &ghosts);
}

// Ito's reading needs the state at the step's start. The time is that of the step's middle, which
// is more accurate, and safe from a switch at either end.
Bindings StencilNoise::draw(const FieldSet& u, const FieldSet& forcings, const Steps& next) {
  Bindings results(kNoiseForcing, forcings);
  const Bindings given{
      {kState, u}, next.clock(0.5), noise_of_step(*next.stage, next.number, next.dt())};
  if (kernel_) kernel_->run({given, results, integrals_.run(given)});
  return results;
}

}  // namespace quench
