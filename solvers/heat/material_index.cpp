#include "solvers/heat/material_index.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "kernels/formula/program.hpp"
#include "solvers/exec/kernel.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

constexpr std::size_t kMostValues = 8;  // of one property

// In rising order; empty if there are too many. Each pass finds the next from both ends.
std::vector<double> values_in_part(Domain& domain, const Expr& property, const Expr& inside) {
  if (property.is_constant()) return {property.constant()};
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr ScalarArg kAbove{"above"};
  constexpr ScalarArg kBelow{"below"};
  constexpr ResultName kLeast{"least"};
  constexpr ResultName kMost{"most"};
  const Expr between = inside * less(kAbove, property) * less(property, kBelow);
  Kernel search(domain, KernelSpec{"find_materials",
                                   {},
                                   {min_of(kLeast, select(between, property, kInfinity)),
                                    max_of(kMost, select(between, property, -kInfinity))}});
  Block block = domain.block();
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(between.uses().axes & axis_bit(axis))) block.count[axis] = 1;
  }
  std::set<double> values;
  for (Bindings bounds{{kAbove, -kInfinity}, {kBelow, kInfinity}}; values.size() <= kMostValues;) {
    const Results found = search.run_on(block, bounds).results();
    if (found[kLeast] == kInfinity) return {values.begin(), values.end()};
    values.insert({found[kLeast], found[kMost]});
    bounds = {{kAbove, found[kLeast]}, {kBelow, found[kMost]}};
  }
  return {};
}

// The place of `property` among its values.
Expr place_of(const Expr& property, const std::vector<double>& values) {
  Expr place = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    const double between = (values[i - 1] + values[i]) / 2;
    place = place + less(between < values[i] ? between : values[i - 1], property);
  }
  return place;
}

}  // namespace

std::optional<MaterialIndex> find_material_index(Domain& domain, const CellCoordinates& cells,
                                                 const Model& model) {
  const Expr inside = cells.at_centre(model.inside());
  std::vector<Expr> properties;
  properties.reserve(kAxes + 1);
  for (const Formula& k : model.conductivity) properties.push_back(cells.at_centre(k.value.re));
  properties.push_back(cells.at_centre(model.capacity.value.re));
  const bool is_uniform =
      inside.is_constant() && std::ranges::all_of(properties, &Expr::is_constant);
  if (is_uniform || !std::ranges::all_of(properties, is_static)) return std::nullopt;

  const std::vector<int> same = formula::Program(properties).results;
  std::map<int, MaterialIndex::Property> distinct;
  for (std::size_t i = 0; i < properties.size(); ++i) {
    if (distinct.contains(same[i])) continue;
    const std::vector<double> values = values_in_part(domain, properties[i], inside);
    if (values.empty()) return std::nullopt;
    distinct[same[i]] = {values, select(inside, place_of(properties[i], values), 0)};
  }
  MaterialIndex material_index{{}, distinct.at(same[kAxes]), inside};
  for (int axis = 0; axis < kAxes; ++axis) {
    MaterialIndex::Property& k = material_index.conductivity[axis] = distinct.at(same[axis]);
    if (inside.is_constant()) continue;
    k.values.insert(k.values.begin(), 0);
    k.place = k.place + inside;
  }
  return material_index;
}

}  // namespace quench::heat
