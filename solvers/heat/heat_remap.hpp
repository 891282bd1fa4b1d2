// Keeps the part's enthalpy on a new grid.
//
// Between the coldest and the hottest state of the part, each cell can take up some span of heat.
// The share of its span that a cell holds is remapped with the span as its weight, and is kept
// within the temperatures of the old cells nearby. That is exact for one material. Where the grids
// place a material differently, a little heat is left over, and goes to the cells where they do.
#pragma once

#include "solvers/base/members.hpp"
#include "solvers/heat/core/problem.hpp"
#include "solvers/problem/handover.hpp"

namespace quench::heat {

// The fields of the state, with the materials as the cells of their grid see them.
struct HeatOnGrid {
  const HeatProblem& problem;
  const Stage& stage;
  const Model& model;
  Domain& domain;
  const FieldSet& fields;
};

// The functions below are collective.

// The temperature above which heat is measured. The capacity is valid at the mean temperature, if
// anywhere.
ByMember<double> base_temperatures(const HeatOnGrid& state);
ByMember<double> heat_above(const HeatOnGrid& state, const Expr& base);

Handover hand_over_heat(const HeatOnGrid& state);
// Sets T and the liquid fraction. The total is kept only if `keeps_total`.
void take_over_heat(const HeatOnGrid& state, const Numbers& numbers, const Handover::Remap& remap,
                    bool keeps_total);
// The heat that the state holds beyond that which was handed over, without the noise of rounding.
double heat_gained(const HeatOnGrid& state, const Numbers& numbers);

}  // namespace quench::heat
