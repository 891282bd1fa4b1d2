#include "solvers/heat/balance/materials.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "kernels/formula/neighbours.hpp"
#include "kernels/formula/program.hpp"
#include "solvers/averaging/tiled_values.hpp"
#include "solvers/heat/averaging/face_conductivity.hpp"
#include "solvers/heat/balance/enthalpy.hpp"
#include "solvers/heat/core/cell_geometry.hpp"

namespace quench::heat {

namespace {

constexpr std::size_t kMostValues = 8;  // of one property

// The values that a property takes in the solid, in rising order, or none if there are too many.
// Each run of the kernel finds the next value from both ends.
std::vector<double> values_in_solid(Domain& domain, const Expr& property, const Expr& inside) {
  if (property.is_constant()) return {property.constant()};
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr ScalarArg kAbove{"above"};
  constexpr ScalarArg kBelow{"below"};
  constexpr ResultName kLeast{"least"};
  constexpr ResultName kMost{"most"};
  const Expr between = inside * less(kAbove, property) * less(property, kBelow);
  Kernel search(domain,
                KernelSpec{.name = "find_materials",
                           .reductions = {min_of(kLeast, select(between, property, kInfinity)),
                                          max_of(kMost, select(between, property, -kInfinity))},
                           .is_shared = true});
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

// The index of `property` among its sorted values.
Expr place_of(const Expr& property, const std::vector<double>& values) {
  Expr place = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    const double between = (values[i - 1] + values[i]) / 2;
    place = place + less(between < values[i] ? between : values[i - 1], property);
  }
  return place;
}

// Single precision holds masks and small whole numbers exactly.
constexpr Precision kSmallNumbers = Precision::kSingle;

double per_square_spacing(const CellCoordinates& cells, int axis) {
  return 1 / (cells.grid().spacing(axis) * cells.grid().spacing(axis));
}

// A law's mean over kSpanOfT around T, by Gauss's rule of three points. A thin layer may take the
// whole difference between two cells, and then conducts by that mean (Kirchhoff's transformation).
Expr mean_over_span(const Expr& law) {
  if (!uses(law, kTemperature)) return law;
  const auto at = [&](double share) {
    return with(law, kTemperature, Expr::variable(kTemperature) + share * Expr::variable(kSpanOfT));
  };
  return (8 * law + 5 * (at(-std::sqrt(0.15)) + at(std::sqrt(0.15)))) * (1.0 / 18);
}

// The entry of `values` that the bits of `code` select, from `first_bit` up.
Expr decoded(const Expr& code, int first_bit, std::vector<double> values,
             std::optional<Index> frequent = std::nullopt) {
  values.resize(std::bit_ceil(std::max<std::size_t>(values.size(), frequent.value_or(0))),
                values.front());
  const Index3 shape{std::ssize(values), 1, 1};
  return Expr::decode(
      std::make_shared<formula::LookupTable>(formula::LookupTable{
          .shape = shape, .values = std::move(values), .frequent_entries = frequent}),
      code, first_bit);
}

// Packs the indices for several lookup tables into the bits of a few cached words.
class Codes {
 public:
  // Adds a bit field for an index below `places`, and gives the number of that bit field.
  std::size_t add(const Expr& place, std::size_t places) {
    const auto bits = static_cast<int>(std::bit_width(places - 1));
    if (words_.empty() || used_ + bits > point_math::kCodeBits) {
      words_.emplace_back(0);
      used_ = 0;
    }
    if (bits > 0) words_.back() = words_.back() + std::ldexp(1, used_) * place;
    fields_.emplace_back(words_.size() - 1, std::exchange(used_, used_ + bits));
    return fields_.size() - 1;
  }

  void store(CoefficientCache& cache) {
    for (Expr& word : words_) word = cache.stored(word, kSmallNumbers);
  }

  // The entry of `values` that a bit field selects. Call store() first.
  [[nodiscard]] Expr entry(std::size_t field, std::vector<double> values) const {
    if (std::ranges::count(values, values.front()) == std::ssize(values)) return values.front();
    const auto [word, first_bit] = fields_[field];
    return decoded(words_[word], first_bit, std::move(values));
  }

 private:
  std::vector<Expr> words_;
  std::vector<std::pair<std::size_t, int>> fields_;  // the word and the first bit of each bit field
  int used_ = 0;                                     // the bits in use in the last word
};

}  // namespace

std::optional<MaterialIndex> find_material_index(Domain& domain, const CellCoordinates& cells,
                                                 const Model& model) {
  const Expr inside = cells.at_centre(model.inside());
  std::vector<Expr> properties(kAxes + 1);  // the conductivities, and then the capacity
  for (int i = 0; i <= kAxes; ++i)
    properties[i] = cells.at_centre((i < kAxes ? model.conductivity[i] : model.capacity).value.re);
  const bool is_uniform =
      inside.is_constant() && std::ranges::all_of(properties, &Expr::is_constant);
  const auto is_fixed = [](const Expr& property) {
    return is_static(property) && !property.uses().members;
  };
  if (is_uniform || !std::ranges::all_of(properties, is_fixed)) return std::nullopt;

  const std::vector<int> same = formula::Program(properties).results;
  std::map<int, MaterialIndex::Property> distinct;
  for (std::size_t i = 0; i < properties.size(); ++i) {
    if (distinct.contains(same[i])) continue;
    const std::vector<double> values = values_in_solid(domain, properties[i], inside);
    if (values.empty()) return std::nullopt;
    distinct[same[i]] = {values, select(inside, place_of(properties[i], values), 0)};
  }
  MaterialIndex index{{}, distinct.at(same[kAxes]), inside};
  for (int axis = 0; axis < kAxes; ++axis) {
    MaterialIndex::Property& k = index.conductivity[axis] = distinct.at(same[axis]);
    if (inside.is_constant()) continue;
    k.values.insert(k.values.begin(), 0);
    k.place = k.place + inside;
  }
  return index;
}

Materials::Materials(const CellCoordinates& cells, const Model& model, const MaterialCodes& codes,
                     const Resolver& of_cell, CoefficientCache& cache) {
  if (const auto* index = std::get_if<MaterialIndex>(&codes)) {
    look_up(cells, *index, cache);
  } else if (const auto* rows = std::get_if<MaterialRows>(&codes)) {
    look_up(cells, model, *rows, cache);
  } else {
    store(cells, model, of_cell, cache);
  }
  for (int face = 0; face < kBoxFaces; ++face) {
    const std::optional<FaceConductivity>& averaged = model.cuts.wall_conductivity[face];
    wall_conductivity[face] = of_cell(averaged ? averaged->value() : conductivity[face / 2]);
  }
}

void Materials::store(const CellCoordinates& cells, const Model& model, const Resolver& of_cell,
                      CoefficientCache& cache) {
  const CellGeometry geometry(cells);
  const CutCells& cuts = model.cuts;
  const Expr mask = cells.at_centre(model.inside());
  inside = cache.stored(mask, kSmallNumbers);

  capacity = cells.at_centre(capacity_for_theta(model)) * (geometry.volume() * cuts.mass_scaling);
  if (!is_static(capacity)) {
    capacity = select(inside, cached_with_tiles(capacity, cache), 1);
  } else {
    if (!capacity.is_constant()) capacity = select(mask, capacity, 1);
    inverse_capacity = cache.stored(1 / capacity, cache.precision());
  }

  for (int axis = 0; axis < kAxes; ++axis) {
    const Expr k = cells.at_centre(model.conductivity[axis].value.re);
    conductivity[axis] = is_static(k) ? k : cache.cached(k);
    if (cells.grid().points[axis] == 1) continue;
    // A face's coefficients are stored together if the conductivity is static, and otherwise apart.
    const auto apart = [&](const Expr& coefficient) {
      return is_static(k) ? coefficient : cached_with_tiles(coefficient, cache);
    };
    const Expr width = apart(geometry.width(axis));
    const auto between_cells = [&](const Expr& own) {
      return harmonic_mean(shifted(own, axis, -1), own, shifted(width, axis, -1), width);
    };
    const Expr& solid = is_static(k) ? mask : inside;
    Expr on_face;
    if (std::optional<FaceConductivity> averaged = cuts.conductivity[axis]) {
      for (Expr& law : averaged->laws) law = between_cells(mean_over_span(of_cell(apart(law))));
      std::ranges::transform(averaged->parallel, averaged->parallel.begin(), apart);
      std::ranges::transform(averaged->series, averaged->series.begin(), apart);
      on_face = averaged->value();
    } else {
      on_face = between_cells(of_cell(conductivity[axis]));
    }
    if (!cuts.contact[axis].is(0))
      on_face = on_face / (1 + on_face * apart(cuts.contact[axis] / (geometry.distance(axis) *
                                                                     cells.grid().spacing(axis))));
    const Expr shape = apart(geometry.area(2 * axis) / geometry.distance(axis) *
                             cuts.aperture[axis] * per_square_spacing(cells, axis));
    Expr lower = select(shifted(solid, axis, -1) * solid, on_face * shape, 0);
    if (is_static(k)) lower = cache.stored(lower, cache.precision());
    conductances[axis] = {lower, shifted(lower, axis, 1)};
  }
}

// A rank's rows may all be alike, but its kernels must still be those of the others.
void Materials::look_up(const CellCoordinates& cells, const Model& model, const MaterialRows& rows,
                        CoefficientCache& cache) {
  const Expr code = cache.stored(rows.row, kSmallNumbers);
  constexpr Index kFrequentRows = 256;  // those of the uncut cells come first
  const auto entry = [&](int column) {
    return decoded(code, 0, rows.columns.at(column), kFrequentRows);
  };
  inverse_capacity = entry(MaterialRows::kInverseCapacity);
  capacity = 1 / *inverse_capacity;
  if (!model.inside().is_constant()) inside = entry(MaterialRows::kInside);
  for (int axis = 0; axis < kAxes; ++axis) {
    conductivity[axis] = cells.at_centre(model.conductivity[axis].value.re);
    if (cells.grid().points[axis] > 1) conductances[axis] = {entry(2 * axis), entry(2 * axis + 1)};
  }
}

// A cell's code also holds its neighbours' materials, so that a stencil loads only the cell's own
// code.
void Materials::look_up(const CellCoordinates& cells, const MaterialIndex& index,
                        CoefficientCache& cache) {
  Codes codes;
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto& [k, place] = index.conductivity[axis];
    const auto n = static_cast<double>(k.size());
    const int step = cells.grid().points[axis] > 1 ? 1 : 0;
    codes.add(place + n * (shifted(place, axis, -step) + n * shifted(place, axis, step)),
              k.size() * k.size() * k.size());
  }
  std::vector<double> capacities = index.capacity.values;
  const std::size_t of_capacity = codes.add(index.capacity.place, capacities.size());
  codes.store(cache);

  capacity = codes.entry(of_capacity, capacities);
  for (double& value : capacities) value = 1 / value;
  inverse_capacity = codes.entry(of_capacity, capacities);
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::vector<double>& k = index.conductivity[axis].values;
    const auto by_triple = [&](const auto& function) {
      std::vector<double> values(k.size() * k.size() * k.size());
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = function(i % k.size(), i / k.size() % k.size(), i / k.size() / k.size());
      return codes.entry(axis, values);
    };
    const auto between = [&](std::size_t a, std::size_t b) {
      return harmonic_mean(k[a], k[b]).constant() * per_square_spacing(cells, axis);
    };
    using Place = std::size_t;
    conductivity[axis] = by_triple([&](Place own, Place, Place) { return k[own]; });
    conductances[axis] = {
        by_triple([&](Place own, Place below, Place) { return between(own, below); }),
        by_triple([&](Place own, Place, Place above) { return between(own, above); })};
    if (axis == 0 && !index.inside.is_constant())
      inside = by_triple([](Place own, Place, Place) { return own > 0 ? 1 : 0; });
  }
}

}  // namespace quench::heat
