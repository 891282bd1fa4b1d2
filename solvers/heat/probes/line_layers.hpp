// The layers that a line between two centres crosses, which conduct in series.
#pragma once

#include "solvers/averaging/spatial_formula.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

struct LineLayer {
  Interval span;  // as shares of the line
  double conductivity;
  double material;
  double contact;  // the resistance to the layer before
};

// The numbers of the roots of a formula that describes the materials.
struct LayerRoots {
  int conductivity;
  int material;
  int shape;
};

// The layers in order, or none if any of them conducts nothing or lies outside the solid.
std::vector<LineLayer> layers_between(SpatialFormula& formula, const LayerRoots& roots,
                                      std::span<const Contact> contacts, const Point& from,
                                      const Point& to);

}  // namespace quench::heat
