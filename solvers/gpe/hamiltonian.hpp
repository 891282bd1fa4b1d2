// One stage's H, with the tables that its terms read. Making it takes no memory on the device.
#pragma once

#include "solvers/gpe/dipoles.hpp"
#include "solvers/gpe/local_terms.hpp"

namespace quench::gpe {

struct Hamiltonian {
  Hamiltonian(const Stage& stage, const Model& given, const Mesh& mesh)
      : model(given.as_seen_by(stage)),
        cache(model.method == Method::kStencil ? CoefficientCache::none(mesh)
                                               : CoefficientCache(mesh)),
        kinetic(stage.grid, stage.boundaries, model),
        local(model, cache) {
    if (model.dipolar) dipoles.emplace(stage.grid, model, cache);
  }
  Hamiltonian(const Hamiltonian&) = delete;
  Hamiltonian& operator=(const Hamiltonian&) = delete;
  ~Hamiltonian() = default;

  [[nodiscard]] int components() const { return model.components(); }
  static int work_fields_of(const Model& model) {
    return model.dipolar ? Dipoles::work_fields(*model.dipolar) : 0;
  }
  [[nodiscard]] int work_fields() const { return work_fields_of(model); }

  // Call once all entries have been added to the cache.
  void fill(Domain& domain, double dt = 0) {
    cache.fill(domain, {kDt, dt});
    if (dipoles) dipoles->fill(domain);
  }

  Model model;
  CoefficientCache cache;  // a stencil keeps its own, which reach into the halos
  Kinetic kinetic;
  LocalTerms local;
  std::optional<Dipoles> dipoles;
};

}  // namespace quench::gpe
