#include "solvers/heat/core/capacity_laws.hpp"

#include <cmath>

#include "solvers/averaging/cell_boxes.hpp"

namespace quench::heat {

namespace {

std::optional<CapacityLaws> tabulated(const std::vector<Product>& products) {
  std::vector<Expr> laws;
  std::vector<Expr> amounts;
  for (const Product& product : products) {
    laws.push_back(product.facing * product.moving * product.rest);
    amounts.push_back(product.spatial());
  }
  std::optional<CapacityTable> table = CapacityTable::of(laws);
  if (!table) return std::nullopt;
  return CapacityLaws{*std::move(table), std::move(amounts)};
}

// A capacity may be a choice between materials, or a mixture of them.
std::optional<CapacityLaws> laws_in_capacity(const Expr& capacity) {
  std::optional<CapacityLaws> chosen = tabulated(separate_laws(capacity, Arrays::kCountAsPosition));
  return chosen ? chosen : tabulated(separate(capacity));
}

// At a sharp melting point the fraction is arbitrary, and holds no sensible heat.
Expr liquid_fraction_of_temperature(const Melting& melting) {
  const Expr above = Expr::variable(kTemperature) - melting.solidus.value.re;
  const Expr range = melting.liquidus.value.re - melting.solidus.value.re;
  return select(less(0, range), clamp(above / range, 0, 1), less(0, above));
}

Expr in_cell(const Expr& formula, const Grid& grid, const Index3& cell) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kCoordinate && node.op() != Op::kIndex) return std::nullopt;
    const auto axis = static_cast<int>(node.leaf().id);
    return node.op() == Op::kIndex ? static_cast<double>(cell[axis])
                                   : grid.coordinate(axis, cell[axis]);
  })(formula);
}

}  // namespace

// The liquid fraction alone gives no reason for a table, because the steps follow melting anyway.
std::optional<CapacityLaws> capacity_laws(const Model& model) {
  const Expr& capacity = model.capacity.value.re;
  if (!uses(capacity, kTemperature)) return std::nullopt;
  if (!uses(capacity, kLiquidFraction)) return laws_in_capacity(capacity);
  std::optional<CapacityLaws> of_solid = laws_in_capacity(with(capacity, kLiquidFraction, 0));
  if (!model.melting) return of_solid;
  if (!of_solid && !laws_in_capacity(with(capacity, kLiquidFraction, 1))) return std::nullopt;
  return laws_in_capacity(
      with(capacity, kLiquidFraction, liquid_fraction_of_temperature(*model.melting)));
}

std::optional<double> untabulated_peak(const Model& model, const Grid& grid,
                                       CapacityTable::Steps steps) {
  constexpr int kCells = 16;
  constexpr Point kIrrationals{0.8191725133961645, 0.6710436067037893, 0.5497004779019703};
  const Expr& capacity = model.capacity.value.re;
  if (!uses(capacity, kTemperature) || capacity_laws(model)) return std::nullopt;
  const Expr on_first_heating =
      with(with(capacity, kPeakTemperature, Expr::variable(kTemperature)), kLiquidFraction, 0);
  for (int sample = 1; sample <= (capacity.uses().axes == 0 ? 1 : kCells); ++sample) {
    Index3 cell{};
    for (int axis = 0; axis < kAxes; ++axis) {
      cell[axis] = static_cast<Index>(std::fmod(sample * kIrrationals[axis], 1) *
                                      static_cast<double>(grid.points[axis]));
    }
    if (const auto peak = CapacityTable::missed_in(in_cell(on_first_heating, grid, cell), steps))
      return peak;
  }
  return std::nullopt;
}

}  // namespace quench::heat
