#include "solvers/heat/material_index.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "kernels/formula/program.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

constexpr std::size_t kMostValues = 8;  // of one property

// In rising order; empty if there are too many. Each pass finds the next from both ends.
std::vector<double> values_in_part(Domain& domain, const Expr& property, const Expr& inside) {
  if (property.is_constant()) return {property.constant()};
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Expr between = inside * less(Expr::scalar(0), property) * less(property, Expr::scalar(1));
  const PointwiseSpec spec{.reductions = {{ReduceOp::kMin, select(between, property, kInfinity)},
                                          {ReduceOp::kMax, select(between, property, -kInfinity)}}};
  const std::unique_ptr<Operation> search = domain.backend().prepare(spec);
  Block block = domain.block(Layout::kPrimary);
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(between.uses().axes & axis_bit(axis))) block.count[axis] = 1;
  }
  std::set<double> values;
  std::vector<double> bounds{-kInfinity, kInfinity};
  while (values.size() <= kMostValues) {
    search->run({block, {}, bounds});
    bounds = domain.ranks().allreduce(search->results(), ops_of(spec.reductions));
    if (bounds[0] == kInfinity) return {values.begin(), values.end()};
    values.insert(bounds.begin(), bounds.end());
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

std::optional<MaterialIndex> find_material_index(Domain& domain, const Cells& cells,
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
