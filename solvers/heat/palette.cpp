#include "solvers/heat/palette.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "kernels/formula/program.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

constexpr std::size_t kMostValues = 8;      // of one property
constexpr std::size_t kMostMaterials = 24;  // so that the tables of pairs stay small

// In rising order; empty if there are too many. Each pass finds the next from both ends.
std::vector<double> values_in_part(Domain& domain, const Expr& property, const Expr& inside) {
  if (property.is_constant()) return {property.constant()};
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Expr between = inside * less(Expr::scalar(0), property) * less(property, Expr::scalar(1));
  const PointwiseSpec spec{.reductions = {{Fold::kMin, select(between, property, kInfinity)},
                                          {Fold::kMax, select(between, property, -kInfinity)}}};
  const std::unique_ptr<Operation> search = domain.backend().prepare(spec);
  Block block = domain.block(Layout::kHome);
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(between.uses().axes & axis_bit(axis))) block.count[axis] = 1;
  }
  std::set<double> values;
  std::vector<double> bounds{-kInfinity, kInfinity};
  while (values.size() <= kMostValues) {
    search->run({block, {}, bounds});
    bounds = domain.ranks().fold(search->totals(), folds_of(spec.reductions));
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

std::optional<Palette> find_palette(Domain& domain, const Cells& cells, const Model& model) {
  const Expr inside = cells.at_centre(model.inside());
  std::vector<Expr> properties;
  properties.reserve(kAxes + 1);
  for (const Formula& k : model.conductivity) properties.push_back(cells.at_centre(k.value.re));
  properties.push_back(cells.at_centre(model.capacity.value.re));
  const bool is_uniform =
      inside.is_constant() && std::ranges::all_of(properties, &Expr::is_constant);
  if (is_uniform || !std::ranges::all_of(properties, is_static)) return std::nullopt;

  // A material's number has a digit for each property that differs from those before it.
  struct Digit {
    std::vector<double> values;
    std::size_t weight;
  };
  const std::vector<int> same = formula::Program(properties).results;
  std::map<int, Digit> digits;
  std::size_t materials = 1;
  Expr number = 1;
  for (std::size_t i = 0; i < properties.size(); ++i) {
    if (digits.contains(same[i])) continue;
    const std::vector<double> values = values_in_part(domain, properties[i], inside);
    number = number + static_cast<double>(materials) * place_of(properties[i], values);
    digits[same[i]] = {values, materials};
    materials *= values.size();
    if (materials == 0 || materials > kMostMaterials) return std::nullopt;
  }
  const auto by_number = [&](std::size_t property, double outside) {
    const auto& [values, weight] = digits.at(same[property]);
    std::vector<double> all{inside.is_constant() ? values.front() : outside};
    for (std::size_t m = 0; m < materials; ++m) all.push_back(values[m / weight % values.size()]);
    return all;
  };
  return Palette{select(inside, number, 0),
                 !inside.is_constant(),
                 {by_number(0, 0), by_number(1, 0), by_number(2, 0)},
                 by_number(kAxes, digits.at(same[kAxes]).values.front())};
}

}  // namespace quench::heat
