#include "solvers/operators/finite_differences.hpp"

#include <unordered_map>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/neighbours.hpp"
#include "kernels/formula/operators.hpp"
#include "solvers/operators/central_differences.hpp"
#include "solvers/operators/coefficient_jumps.hpp"
#include "solvers/operators/rate_terms.hpp"
#include "solvers/operators/seams.hpp"
#include "solvers/operators/value_walls.hpp"
#include "solvers/stage/state.hpp"

namespace quench {

namespace {

// Walks through formulas, and readies the arguments of each derivative for its stencils.
class Differences {
 public:
  Differences(const Grid& grid, const DifferenceScheme& scheme, CoefficientCache& cache,
              std::vector<Expr>& temporaries)
      : grid_(grid),
        scheme_(scheme),
        cache_(cache),
        central_(coordinates_, scheme, cache, temporaries) {}

  Expr operator()(const Expr& expr) { return cache_.cached(replace_(prepared(expr))); }

  // One part of a field's rate, with the fluxes that its walls give.
  Expr rate(const Expr& expr, const FaceConditions& walls, Expr Value::* part) {
    Faces given;
    for (int face = 0; face < kBoxFaces; ++face) given[face] = walls[face].flux.has_value();
    if (given.none()) return (*this)(expr);
    Expr sum = 0;
    for (const ScaledTerm& term : terms_of_rate(prepared(expr))) {
      Faces closed;
      for (int face = 0; face < kBoxFaces; ++face)
        closed[face] = given[face] && term.is_divergence_along(face / 2);
      const Expr node = closed.any() ? difference(term.node, {closed}) : replace_(term.node);
      sum = sum + ScaledTerm{replace_(term.factor), node}.value();
    }
    for (int face = 0; face < kBoxFaces; ++face) {
      if (!given[face]) continue;
      const Expr inflow = on_face(walls[face].flux.value().*part, face) / grid_.spacing(face / 2);
      sum = where(coordinates_.edge(face), sum + inflow, sum);
    }
    return cache_.cached(sum);
  }

 private:
  using Faces = CentralDifferences::Faces;
  using Closure = CentralDifferences::Closure;
  using Operands = CentralDifferences::Operands;

  Expr prepared(const Expr& expr) {
    return merge_(
        scheme_.in_series ? expr : with_compact_pairs(expr, kAllAxes & ~coordinates_.periodic()));
  }

  // A condition's formula in the cells that touch its face, with the fields' values on the face.
  [[nodiscard]] Expr on_face(const Expr& given, int face) const {
    return Rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (!kState.is_loaded_by(node)) return std::nullopt;
      return (node + shifted(node, face / 2, face % 2 == 0 ? -1 : 1)) / 2;
    })(coordinates_.projected_on_face(given, face));
  }

  // The faces of the box at which all the fields in `f` are mirrored.
  [[nodiscard]] Faces mirrors_of(const Expr& f) const {
    Faces faces;
    if (scheme_.of_rates && !f.uses().data) return faces;
    for (int face = 0; face < kBoxFaces; ++face) {
      faces[face] = !reads_field(
          f, [&](int field) { return !scheme_.conditions.walls.at(field)[face].is_mirror(); });
    }
    return faces;
  }

  // The walls at which a derivative that is no flux must do without ghosts. Those of a field know
  // nothing of its given flux, and neither do the second derivatives that are computed from them.
  // Extrapolated ones may also leave the range in which a function is defined.
  [[nodiscard]] Faces without_ghosts(const Expr& node) const {
    constexpr Index kFewestPoints = 4;
    Faces faces;
    for (int field = 0; field < std::ssize(scheme_.conditions.walls); ++field) {
      for (int face = 0; face < kBoxFaces; ++face) {
        const FaceCondition& wall = scheme_.conditions.walls[field][face];
        if (!wall.flux || grid_.points[face / 2] < kFewestPoints) continue;
        const bool is_risky = wall.kind == FaceCondition::Kind::kExtrapolate &&
                              formula::may_be_undefined(node) &&
                              reads_field(node, [field](int read) { return read == field; });
        if (is_risky || order_along(node.arguments().front(), face / 2, field) >= 2)
          faces.set(face);
      }
    }
    return faces;
  }

  // Places an argument and replaces its operators. `treat` sets its values beyond the walls, and
  // sees variables in place of the inner differences, which have seen to their own ghosts.
  template <class Treat>
  Expr beyond_walls(const Expr& argument, const Treat& treat) {
    std::vector<Expr> inner;
    const Expr outer = Rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (!node.uses().data) return replace_(node);
      if (!is_operator(node.op())) return std::nullopt;
      inner.push_back(replace_(node));
      return Expr::variable(static_cast<int>(inner.size()) - 1);
    })(argument);
    const Expr treated = treat(outer);
    if (treated.identity() == outer.identity()) return replace_(argument);
    return merge_(resolver(inner)(treated));
  }

  // A mirrored coefficient lets no flux through an insulated face, at any order. A material that
  // ends at a wall does not jump there.
  Expr coefficient_of(const Expr& node) {
    Rewriter same_material([&](const Expr& part) -> std::optional<Expr> {
      if (!is_spatial_switch(part)) return std::nullopt;
      return coordinates_.mirrored(part, Faces().set());
    });
    const Faces mirrors = mirrors_of(node.arguments()[0]);
    return beyond_walls(node.arguments()[1], [&](const Expr& placed) {
      return coordinates_.mirrored(same_material(placed), mirrors);
    });
  }

  Operands& operands_of(const Expr& node) {
    if (const auto known = operands_.find(node.identity()); known != operands_.end())
      return known->second;
    const bool is_diffusion = node.op() == Op::kDiffusion;
    const Expr material = is_diffusion ? coefficient_of(node) : 1;
    const auto [periodic, ramp] =
        split_ramp(node.arguments().front(), grid_,
                   scheme_.in_series ? 0 : axes_of(node) & coordinates_.periodic());
    // A first derivative takes the mean of f on the wall, which its own ghosts give well enough.
    const auto at_held_values = [&](const Expr& f) {
      if (scheme_.in_series) return f;
      return node.op() == Op::kFirstDerivative ? value_walls_.defined(f)
                                               : value_walls_.reflected(f);
    };
    Operands operands{central_.shiftable(beyond_walls(periodic, at_held_values)), ramp};
    if (is_diffusion) {
      const bool is_local = node.arguments()[1].uses().operators == 0;
      const Expr safe = is_local ? value_walls_.of_one_sign(material) : material;
      operands.coefficient = central_.shiftable(safe);
      if (!scheme_.in_series && may_jump(node.arguments()[1])) operands.jumping = material;
    }
    return operands_.emplace(node.identity(), operands).first->second;
  }

  Expr difference(const Expr& node, const Closure& closure) {
    Operands& operands = operands_of(node);
    Expr sum = 0;
    for (const int axis : axes_in(axes_of(node) & scheme_.conditions.live_axes(grid_))) {
      if (closure.faces.none()) {
        sum = central_.add_central(sum, node.op(), operands, axis);
        continue;
      }
      const Expr interior = central_.add_central(0, node.op(), operands, axis);
      sum = sum + central_.closed(interior, node.op(), operands, axis, closure);
    }
    return sum;
  }

  std::optional<Expr> replaced(const Expr& node) {
    if (node.uses().operators == 0) return merge_(coordinates_.at_centre(node));
    if (!is_derivative(node.op()))
      return is_operator(node.op()) ? std::optional(node) : std::nullopt;
    return difference(node, {scheme_.of_rates ? Faces() : without_ghosts(node), true});
  }

  const Grid& grid_;
  const DifferenceScheme& scheme_;
  CellCoordinates coordinates_{grid_, scheme_.conditions.boundaries};
  ValueWalls value_walls_{coordinates_, scheme_.conditions};
  CoefficientCache& cache_;
  CentralDifferences central_;
  std::unordered_map<const void*, Operands> operands_;  // by the identity of a merged derivative
  Rewriter merge_ = formula::merger();
  Rewriter replace_{[this](const Expr& node) { return replaced(node); }};
};

}  // namespace

const DifferenceWeights& DifferenceWeights::of_order(int order) {
  static const std::array<DifferenceWeights, 3> all{
      {{{1. / 2}, {1}, {1}, {1. / 2}},
       {{2. / 3, -1. / 12}, {4. / 3, -1. / 12}, {9. / 8, -1. / 24}, {9. / 16, -1. / 16}},
       {{3. / 4, -3. / 20, 1. / 60},
        {3. / 2, -3. / 20, 1. / 90},
        {75. / 64, -25. / 384, 3. / 640},
        {75. / 128, -25. / 256, 3. / 256}}}};
  return all.at(order / 2 - 1);
}

DiscretizedFormulas::DiscretizedFormulas(std::span<const Value> given, const Grid& grid,
                                         const DifferenceScheme& scheme, CoefficientCache& cache) {
  Differences differences(grid, scheme, cache, temporaries);
  for (const Value& value : given) {
    if (!scheme.of_rates) {
      values.push_back(value.each_part(differences));
      continue;
    }
    const FaceConditions& walls = scheme.conditions.walls.at(values.size());
    Value& rate = values.emplace_back(value);
    rate.re = differences.rate(value.re, walls, &Value::re);
    if (value.complex) rate.im = differences.rate(value.im, walls, &Value::im);
  }
}

}  // namespace quench
