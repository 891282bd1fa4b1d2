#include "solvers/heat/probes/line_layers.hpp"

#include <numeric>

namespace quench::heat {

std::vector<LineLayer> layers_between(SpatialFormula& formula, const LayerRoots& roots,
                                      std::span<const Contact> contacts, const Point& from,
                                      const Point& to) {
  const std::vector<SpatialFormula::Crossing> ends = formula.ends_of_pieces(from, to);
  std::vector<LineLayer> layers;
  for (const SpatialFormula::Crossing& end : ends) {
    const double begin = layers.empty() ? 0 : layers.back().span.upper;
    formula.at(between(from, to, std::midpoint(begin, end.at)));
    if (formula[roots.shape] == 0 || !(formula[roots.conductivity] > 0)) return {};
    const double material = formula[roots.material];
    const double before = layers.empty() ? material : layers.back().material;
    layers.push_back({{begin, end.at},
                      formula[roots.conductivity],
                      material,
                      contact_resistance(contacts, before, material)});
  }
  return layers;
}

}  // namespace quench::heat
