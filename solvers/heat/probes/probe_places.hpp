// Where a probe lies among the cells: whether it is in the part, and how far it is from one centre
// to the next when distance is measured by thermal resistance.
#pragma once

#include <map>

#include "solvers/heat/core/model.hpp"
#include "solvers/stage/state.hpp"

namespace quench::heat {

// Whether the probe lies in the solid, to within a quarter of a cell, and beside a cell of the
// part.
bool is_in_part(const Probe& probe, const Model& model, const Stage& stage);

// Whether the conductivity jumps anywhere in space, or materials meet through a contact.
bool has_jump_in_conductivity(const Model& model);

// Gives a probe's fractional indices, as Interpolation::probe_indices. Between two centres the flux
// is constant, so T is linear in the thermal resistance and not in the distance.
class ResistanceInterpolation {
 public:
  ResistanceInterpolation(const Model& model, const Stage& stage)
      : model_(&model), stage_(&stage) {}

  std::array<double, kAxes> operator()(const Probe& probe, const Variables& variables,
                                       const Clock& clock);

 private:
  [[nodiscard]] double index_along(int axis, const Probe& probe, const Expr& conductivity) const;

  const Model* model_;
  const Stage* stage_;
  std::map<std::string, std::array<double, kAxes>> known_;  // by probe, if nothing changes
};

}  // namespace quench::heat
