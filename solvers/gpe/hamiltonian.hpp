// One stage's H, with the tables that its terms read. Making it takes no memory on the device.
#pragma once

#include "solvers/gpe/dipoles.hpp"
#include "solvers/gpe/local_terms.hpp"

namespace quench::gpe {

struct Hamiltonian {
  Hamiltonian(const Stage& stage, const Model& given, const Decomposition& split,
              Precision precision)
      : model(given.as_seen_by(stage)),
        cache(split.is_slabs() ? CoefficientCache(stage.grid, split, precision)
                               : CoefficientCache::none(stage.grid, split, precision)),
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

  // Once all tables have been added.
  void fill(Domain& domain) {
    cache.fill(domain);
    if (dipoles) dipoles->fill(domain);
  }

  Model model;
  CoefficientCache cache;  // a stencil keeps its own, which reach into the halos
  Kinetic kinetic;
  LocalTerms local;
  std::optional<Dipoles> dipoles;
};

}  // namespace quench::gpe
