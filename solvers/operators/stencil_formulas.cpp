#include "solvers/operators/stencil_formulas.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "kernels/formula/neighbours.hpp"
#include "kernels/formula/operators.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/stage/white_noise.hpp"

namespace quench {
namespace {

// DiscretizedFormulas takes every load for a field, and numbers its own temporaries from 0. So
// while it works, an integral is a scalar, and a draw is a temporary with a number beyond its own.
constexpr ScalarArg kIntegralAsScalar{"integral_as_scalar"};
constexpr int kFirstDraw = 1 << 24;

bool is_draw(const Expr& node) {
  return node.op() == Op::kTemporary && node.leaf().id >= kFirstDraw;
}

std::set<std::size_t> shared_draws(const DiscretizedFormulas& formulas) {
  std::vector<Expr> roots = formulas.temporaries;
  for (const Value& value : formulas.values) roots.insert(roots.end(), {value.re, value.im});
  std::set<std::size_t> numbers;
  for (const Expr& node : formula::post_order(roots)) {
    if (is_draw(node) && node.leaf().offset != formula::Offset{})
      numbers.insert(node.leaf().id - kFirstDraw);
  }
  return numbers;
}

class Placeholders {
 public:
  Placeholders(const Grid& grid, const DifferenceScheme& scheme) : grid_(grid), scheme_(scheme) {}

  Expr substitute(const Expr& formula) { return substitute_(formula); }

  // The draws that neighbours read become the first temporaries.
  void restore_in(DiscretizedFormulas& formulas) const {
    std::vector<Expr> temporaries;
    std::vector<Expr> draws;
    const std::set<std::size_t> shared = shared_draws(formulas);
    for (const formula::Key& key : keys_) {
      Expr draw = cells_.mirrored(cells_.at_centre(with_draws(Expr::white_noise(key))),
                                  std::bitset<kBoxFaces>().set());
      if (shared.contains(draws.size()))
        temporaries.push_back(
            std::exchange(draw, Expr::temporary(static_cast<int>(temporaries.size()))));
      draws.push_back(draw);
    }
    Rewriter restore([&](const Expr& node) -> std::optional<Expr> {
      const auto id = static_cast<int>(node.leaf().id);
      if (kIntegralAsScalar.is(node)) return Integrals::kSums[id].re();
      if (is_draw(node)) return shifted(draws[id - kFirstDraw], node.leaf().offset);
      if (node.op() != Op::kTemporary || shared.empty()) return std::nullopt;
      return Expr::temporary(id + static_cast<int>(shared.size()), node.leaf().offset);
    });
    for (const Expr& temporary : formulas.temporaries) temporaries.push_back(restore(temporary));
    formulas.temporaries = std::move(temporaries);
    for (Value& value : formulas.values) value = value.each_part(restore);
  }

 private:
  std::optional<Expr> placeholder_for(const Expr& node) {
    const std::uint64_t id = node.leaf().id;
    if (Integrals::kSums.is_loaded_by(node)) return Expr(kIntegralAsScalar[static_cast<Index>(id)]);
    if (node.op() != Op::kWhiteNoise) return std::nullopt;
    const auto key = formula::Key::of(node.leaf());
    if (std::ranges::count(keys_, key) == 0) keys_.push_back(key);
    return Expr::temporary(kFirstDraw +
                           static_cast<int>(std::ranges::find(keys_, key) - keys_.begin()));
  }

  [[nodiscard]] Expr differenced_if_noisy(const Expr& node) const {
    if (node.op() != Op::kFirstDerivative ||
        std::ranges::none_of(formula::post_order(node.arguments()), is_draw))
      return node;
    Expr sum = 0;
    for (const int axis : axes_in(axes_of(node) & scheme_.conditions.live_axes(grid_))) {
      const Expr flux = through_upper_face(cells_.at_centre(node.arguments().front()), axis);
      sum = sum + (flux - shifted(flux, axis, -1)) / grid_.spacing(axis);
    }
    return sum;
  }

  // A face has the draws of the cell below it, and the mean of both cells' factors. Neighbouring
  // faces are blended so that the difference of two is the scheme's own, of any order.
  [[nodiscard]] Expr through_upper_face(const Expr& noise, int axis) const {
    const Expr from_above = Rewriter([axis](const Expr& node) {
      return is_draw(node) ? std::optional(shifted(node, axis, -1)) : std::nullopt;
    })(noise);
    const Expr on_face = within_walls((noise + shifted(from_above, axis, 1)) / 2, axis);
    const std::vector<double>& weights = DifferenceWeights::of_order(scheme_.order).face_slope;
    Expr blend = 0;
    double weight = 0;
    for (auto away = static_cast<int>(weights.size()) - 1; away >= 0; --away) {
      weight += weights[away];
      const Expr faces = shifted(on_face, axis, away);
      blend = blend + weight * (away == 0 ? faces : faces + shifted(on_face, axis, -away));
    }
    return within_walls(blend, axis);
  }

  [[nodiscard]] Expr within_walls(const Expr& on_upper_face, int axis) const {
    if (scheme_.conditions.boundaries[axis] == Boundary::kPeriodic) return on_upper_face;
    const Expr index = Expr::index(axis);
    const auto last = static_cast<double>(grid_.points[axis] - 1);
    return select(less(-1, index) * less(index, last), on_upper_face, 0);
  }

  const Grid& grid_;
  const DifferenceScheme& scheme_;
  CellCoordinates cells_{grid_, scheme_.conditions.boundaries};
  std::vector<formula::Key> keys_;
  Rewriter substitute_{
      [this](const Expr& node) { return placeholder_for(node); },
      [this](const Expr& node) { return keys_.empty() ? node : differenced_if_noisy(node); }};
};

// Writes temporaries out where they are read, since a stencil that has any cannot reduce.
class Inliner {
 public:
  explicit Inliner(const std::vector<Expr>& temporaries) : temporaries_(temporaries) {}

  Expr operator()(const Expr& formula) {
    return Rewriter([this](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kTemporary) return std::nullopt;
      const std::pair place(node.leaf().id, node.leaf().offset);
      if (!known_.contains(place))
        known_.emplace(place, (*this)(shifted(temporaries_[place.first], place.second)));
      return known_.at(place);
    })(formula);
  }

 private:
  const std::vector<Expr>& temporaries_;
  std::map<std::pair<std::uint64_t, formula::Offset>, Expr> known_;
};

std::vector<Value> terms_of_sums(const Reductions& sums) {
  std::vector<Value> terms(sums.size());
  std::ranges::transform(sums, terms.begin(), &NamedReduction::term);
  return terms;
}

// The depth of the halo that formulas without integrals read. It is found without a cache of
// coefficients, which could only lessen it.
int reach_without_integrals(std::span<const Value> all, const Grid& grid,
                            const DifferenceScheme& scheme) {
  CoefficientCache none =
      CoefficientCache::none({grid, Decomposition::in_slabs(grid.points, 1), Precision::kDouble});
  const DiscretizedFormulas formulas = on_stencil(all, grid, scheme, none);
  StencilKernelSpec spec{{}, formulas.temporaries};
  for (const Value& value : formulas.values)
    spec.map.outputs.push_back({ArrayArg::field("result", kComplex), value});
  return reach_of(spec);
}

}  // namespace

DiscretizedFormulas on_stencil(std::span<const Value> given, const Grid& grid,
                               const DifferenceScheme& scheme, CoefficientCache& cache) {
  Placeholders placeholders(grid, scheme);
  std::vector<Value> plain;
  for (const Value& value : given)
    plain.push_back(
        value.each_part([&](const Expr& part) { return placeholders.substitute(part); }));
  DiscretizedFormulas formulas(plain, grid, scheme, cache);
  placeholders.restore_in(formulas);
  return formulas;
}

int reach_on_stencil(std::span<const Value> given, const Grid& grid,
                     const DifferenceScheme& scheme) {
  Integrals integrals(grid);
  std::vector<Value> all;
  for (const Value& value : given) all.push_back(value.each_part(integrals));
  int reach = reach_without_integrals(all, grid, scheme);
  for (const Reductions& sums : integrals.rounds())
    reach = std::max(
        reach, reach_without_integrals(terms_of_sums(sums), grid, scheme.of_other_formulas()));
  return reach;
}

Integrals::MakeRound sums_by_differences(Domain& domain, const DifferenceScheme& scheme,
                                         const std::vector<bool>& complex, HaloExchange& halos) {
  return [&domain, scheme, complex, &halos](Reductions sums) -> Integrals::Round {
    CoefficientCache none = CoefficientCache::none(domain);
    const DiscretizedFormulas terms = on_stencil(terms_of_sums(sums), domain.grid(), scheme, none);
    Inliner inlined(terms.temporaries);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i].term = inlined(terms.values[i].re);
    const Ghosts ghosts{scheme.conditions, complex};
    const StencilKernelSpec spec{{"integrals", {}, sums}};
    return [kernel = std::make_shared<StencilKernel>(domain, spec, halos, &ghosts)](
               const Bindings& given) -> Kernel& { return kernel->run(given); };
  };
}

}  // namespace quench
