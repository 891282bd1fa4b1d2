// Turns a stage's model into the one that the cells see. A coefficient that the centres resolve
// keeps its formula, and so its kernels. Any other becomes its mean over the solid in each cell.
#pragma once

#include "solvers/fields/domain.hpp"
#include "solvers/heat/averaging/part_means.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// The model as the cells see it. Collective, on the domain whose block `means` serves. Throws an
// InputError if the cells miss too much of the solid, or cannot follow a feature that moves.
Model averaged(const Model& model, const Stage& stage, PartMeans& means, Domain& domain);

// Collective. A formula that sets T, with its means in place of any features that the centres miss.
Expr averaged_temperature(const Formula& formula, const Model& model, const Stage& stage,
                          PartMeans& means, Domain& domain);

// How the stage's cells weigh an integrand. The arguments must outlive the result.
Integrals::CellMean cell_mean_of(const Model& model, const Stage& stage, Domain& domain);

// A model that stores the same arrays of coefficients as that of averaged(), but lacks their
// values. It serves to estimate memory, and needs no domain.
Model averaged_for_planning(const Model& model, const Stage& stage);

}  // namespace quench::heat
