#include "solvers/heat/materials.hpp"

#include <algorithm>

#include "kernels/formula/neighbours.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

// Whole numbers and masks need no more.
constexpr Precision kSmallNumbers = Precision::kSingle;

double per_square_spacing(const Cells& cells, int axis) {
  return 1 / (cells.grid().spacing(axis) * cells.grid().spacing(axis));
}

Expr entry_of(std::vector<double> values, const Index3& shape, const Expr& i, const Expr& j = {}) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) return values.front();
  return Expr::lookup(
      std::make_shared<formula::LookupTable>(formula::LookupTable{shape, std::move(values)}), i, j);
}

}  // namespace

Expr harmonic_mean(const Expr& a, const Expr& b) {
  if (a.identity() == b.identity()) return a;
  const Expr least = min(a, b);
  return select(Expr::apply(formula::Op::kLessEqual, least, 0), 0,
                2 * least * (max(a, b) / (a + b)));
}

Materials::Materials(const Cells& cells, const Model& model, const std::optional<Palette>& palette,
                     Tables& tables) {
  if (palette) {
    look_up(cells, *palette, tables);
    return;
  }
  const Expr mask = cells.at_centre(model.inside());
  inside = tables.stored(mask, kSmallNumbers);

  capacity = cells.at_centre(model.capacity.value.re);
  if (!is_static(capacity)) {
    capacity = select(inside, tables.tabulated(capacity), 1);
  } else {
    if (!capacity.is_constant()) capacity = select(mask, capacity, 1);
    inverse_capacity = tables.stored(1 / capacity, tables.precision());
  }

  for (int axis = 0; axis < kAxes; ++axis) {
    const Expr k = cells.at_centre(model.conductivity[axis].value.re);
    conductivity[axis] = is_static(k) ? k : tables.tabulated(k);
    if (!is_static(k) || cells.grid().points[axis] == 1) continue;
    const Expr masked = select(mask, k, 0);
    conductance[axis] = tables.stored(
        harmonic_mean(shifted(masked, axis, -1), masked) * per_square_spacing(cells, axis),
        tables.precision());
  }
}

void Materials::look_up(const Cells& cells, const Palette& palette, Tables& tables) {
  const Expr number = tables.stored(palette.number, kSmallNumbers);
  const Index count = std::ssize(palette.capacity);
  const auto of_cell = [&](const std::vector<double>& values) {
    return entry_of(values, {count, 1, 1}, number);
  };
  inside = palette.has_outside ? less(0, number) : 1;
  capacity = of_cell(palette.capacity);
  std::vector<double> inverses = palette.capacity;
  for (double& value : inverses) value = 1 / value;
  inverse_capacity = of_cell(inverses);

  for (int axis = 0; axis < kAxes; ++axis) {
    const std::vector<double>& k = palette.conductivity[axis];
    conductivity[axis] = of_cell(k);
    std::vector<double> of_pairs;
    for (const double upper : k) {
      for (const double lower : k) {
        of_pairs.push_back(harmonic_mean(lower, upper).constant() *
                           per_square_spacing(cells, axis));
      }
    }
    conductance[axis] = entry_of(of_pairs, {count, count, 1}, shifted(number, axis, -1), number);
  }
}

}  // namespace quench::heat
