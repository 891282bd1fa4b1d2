// Stops a run with a cutoff whose interaction aliases.
//
// The interaction energy is of fourth order in psi, so it holds wavenumbers up to four times the
// cutoff. Once the cutoff passes half the grid's largest wavenumber, a sum over the points mistakes
// the wave of one period a cell for a constant, and scattering no longer conserves momentum. That
// wave's amplitude is how much the sum of density^2 changes as psi moves by a fraction of a cell.
#pragma once

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/gpe/core/model.hpp"

namespace quench::gpe {

class AliasingCheck {
 public:
  // The check does nothing if the model cannot alias.
  AliasingCheck(Domain& domain, const Stage& stage, const Model& model);

  // Collective. Throws a NumericalError if psi, which must lie within the cutoff, aliases
  // measurably. It may transpose psi.
  void run(const FieldSet& psi, double time);

 private:
  const Stage& stage_;
  const Model& model_;
  // By axis: the sums of density^2, with psi moved by 0, 1/3 and 2/3 of a cell.
  std::map<int, SpectralPipeline> pipelines_;
};

}  // namespace quench::gpe
