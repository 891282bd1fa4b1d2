// One stage's H, with the cached coefficients that its terms read. It takes no memory on the device
// until fill().
#pragma once

#include "solvers/exec/padded_lines.hpp"
#include "solvers/gpe/core/local_terms.hpp"
#include "solvers/gpe/core/long_range.hpp"

namespace quench::gpe {

struct Hamiltonian {
  Hamiltonian(const Stage& stage, const Model& given, const Mesh& mesh)
      : integrals(stage.grid),
        model(given.as_seen_by(stage).loading(integrals)),
        cache(model.method == Method::kStencil ? CoefficientCache::none(mesh)
                                               : CoefficientCache(mesh)),
        kinetic(stage.grid, stage.boundaries, model),
        swept_kinetic(kinetic.on_lines_of(mesh)),
        local(model.rewritten(continuation_into_padding(mesh)), cache),
        long_range(stage, model, cache) {}
  Hamiltonian(const Hamiltonian&) = delete;
  Hamiltonian& operator=(const Hamiltonian&) = delete;
  ~Hamiltonian() = default;

  [[nodiscard]] int components() const { return model.components(); }

  // Call once all entries have been added to the cache. Another dt needs only the cache's fill().
  void fill(Domain& domain, double dt = 0) {
    cache.fill(domain, {kDt, dt});
    long_range.fill(domain);
  }

  // Collective. Binds psi, the clock, and the integrals that the potentials take of that psi.
  [[nodiscard]] Bindings bindings(const FieldSet& psi, const Clock& clock) const {
    Bindings all{{kState, psi}, clock};
    return all.add(integrals.run(all));
  }

  mutable Integrals integrals;  // which the stepper prepares
  Model model;
  CoefficientCache cache;  // empty for a stencil, because Rk4 has a cache of its own
  Kinetic kinetic;
  Kinetic swept_kinetic;  // for pipelines that use halos
  LocalTerms local;
  LongRange long_range;
};

}  // namespace quench::gpe
