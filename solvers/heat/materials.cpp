#include "solvers/heat/materials.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "kernels/formula/neighbours.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

// Whole numbers and masks need no more.
constexpr Precision kSmallNumbers = Precision::kSingle;

double per_square_spacing(const CellCoordinates& cells, int axis) {
  return 1 / (cells.grid().spacing(axis) * cells.grid().spacing(axis));
}

// Packs the places of several tables' entries into the bits of few stored numbers.
class Codes {
 public:
  // Gives the number of the field.
  std::size_t add(const Expr& place, std::size_t places) {
    const auto bits = static_cast<int>(std::bit_width(places - 1));
    if (words_.empty() || used_ + bits > point_math::kCodeBits) {
      words_.emplace_back(0);
      used_ = 0;
    }
    if (bits > 0) words_.back() = words_.back() + std::ldexp(1, used_) * place;
    fields_.push_back({words_.size() - 1, std::exchange(used_, used_ + bits)});
    return fields_.size() - 1;
  }

  void store(CoefficientCache& cache) {
    for (Expr& word : words_) word = cache.stored(word, kSmallNumbers);
  }

  // After store().
  [[nodiscard]] Expr entry(std::size_t field, std::vector<double> values) const {
    if (std::ranges::count(values, values.front()) == std::ssize(values)) return values.front();
    values.resize(std::bit_ceil(values.size()), values.front());
    const Index3 shape{std::ssize(values), 1, 1};
    return Expr::decode(
        std::make_shared<formula::LookupTable>(formula::LookupTable{shape, std::move(values)}),
        words_[fields_[field].word], fields_[field].first_bit);
  }

 private:
  struct BitField {
    std::size_t word;
    int first_bit;
  };

  std::vector<Expr> words_;
  std::vector<BitField> fields_;
  int used_ = 0;  // of the last word's bits
};

}  // namespace

Expr harmonic_mean(const Expr& a, const Expr& b) {
  if (a.identity() == b.identity()) return a;
  const Expr least = min(a, b);
  return select(Expr::apply(formula::Op::kLessEqual, least, 0), 0,
                2 * least * (max(a, b) / (a + b)));
}

Materials::Materials(const CellCoordinates& cells, const Model& model,
                     const std::optional<MaterialIndex>& material_index, CoefficientCache& cache) {
  if (material_index) {
    look_up(cells, *material_index, cache);
    return;
  }
  const Expr mask = cells.at_centre(model.inside());
  inside = cache.stored(mask, kSmallNumbers);

  capacity = cells.at_centre(model.capacity.value.re);
  if (!is_static(capacity)) {
    capacity = select(inside, cache.cached(capacity), 1);
  } else {
    if (!capacity.is_constant()) capacity = select(mask, capacity, 1);
    inverse_capacity = cache.stored(1 / capacity, cache.precision());
  }

  for (int axis = 0; axis < kAxes; ++axis) {
    const Expr k = cells.at_centre(model.conductivity[axis].value.re);
    conductivity[axis] = is_static(k) ? k : cache.cached(k);
    if (!is_static(k) || cells.grid().points[axis] == 1) continue;
    const Expr masked = select(mask, k, 0);
    const Expr lower = cache.stored(
        harmonic_mean(shifted(masked, axis, -1), masked) * per_square_spacing(cells, axis),
        cache.precision());
    conductances[axis] = {lower, shifted(lower, axis, 1)};
  }
}

// A cell's code also tells its neighbours' materials, so that a stencil reads only its own.
void Materials::look_up(const CellCoordinates& cells, const MaterialIndex& material_index,
                        CoefficientCache& cache) {
  Codes codes;
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto& [k, place] = material_index.conductivity[axis];
    const auto n = static_cast<double>(k.size());
    const int step = cells.grid().points[axis] > 1 ? 1 : 0;
    codes.add(place + n * (shifted(place, axis, -step) + n * shifted(place, axis, step)),
              k.size() * k.size() * k.size());
  }
  std::vector<double> capacities = material_index.capacity.values;
  const std::size_t of_capacity = codes.add(material_index.capacity.place, capacities.size());
  codes.store(cache);

  capacity = codes.entry(of_capacity, capacities);
  for (double& value : capacities) value = 1 / value;
  inverse_capacity = codes.entry(of_capacity, capacities);
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::vector<double>& k = material_index.conductivity[axis].values;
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
    if (axis > 0) continue;
    inside = material_index.inside.is_constant()
                 ? 1
                 : by_triple([](Place own, Place, Place) { return own > 0 ? 1 : 0; });
  }
}

}  // namespace quench::heat
