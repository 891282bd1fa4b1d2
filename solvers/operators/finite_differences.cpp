#include "solvers/operators/finite_differences.hpp"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "kernels/formula/neighbours.hpp"
#include "kernels/formula/operators.hpp"
#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/mesh/grid.hpp"
#include "solvers/operators/coefficient_jumps.hpp"
#include "solvers/operators/rate_terms.hpp"
#include "solvers/operators/seams.hpp"
#include "solvers/operators/value_walls.hpp"
#include "solvers/stage/state.hpp"

namespace quench {

namespace {

bool reads_elsewhere(const Expr& node) {
  return node.op() == Op::kTemporary || node.leaf().offset != formula::Offset{};
}

// Whether `expr` is so cheap that each neighbour may as well compute it again.
bool is_cheap(const Expr& expr) {
  constexpr int kMostOnData = 3;
  constexpr int kMostInAll = 16;
  int on_data = 0;
  int in_all = 0;
  for (const Expr& node : formula::post_order({&expr, 1})) {
    if (reads_elsewhere(node)) return false;
    if (node.uses().data) on_data += info(node.op()).cost;
    if (!node.uses().uniform()) in_all += info(node.op()).cost;
  }
  return on_data <= kMostOnData && in_all <= kMostInAll;
}

// The sums of the weights from each one outwards. They turn a central difference into a flux
// through a face.
std::vector<double> outer_sums(std::vector<double> weights) {
  std::partial_sum(weights.rbegin(), weights.rend(), weights.rbegin());
  return weights;
}

class Differences {
 public:
  Differences(const Grid& grid, const DifferenceScheme& scheme, CoefficientCache& cache,
              std::vector<Expr>& temporaries)
      : grid_(grid), scheme_(scheme), cache_(cache), temporaries_(temporaries) {}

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
  using Faces = std::bitset<kBoxFaces>;

  // The walls beyond which a derivative reads no ghosts of its argument.
  struct Closure {
    Faces faces;
    bool extrapolates = false;  // the flux through those walls, which is otherwise 0
  };

  // A derivative's arguments, in forms that may be shifted.
  struct Operands {
    Expr f;
    Expr ramp;  // a further term of f, in coordinates that are not yet placed
    Expr coefficient = 1;
    std::optional<Expr> jumping{};  // the coefficient before any caching, if it may jump
    std::map<int, Expr> through{};  // by axis: the diffusive flux through the face above
  };

  Expr prepared(const Expr& expr) {
    return merge_(
        scheme_.in_series ? expr : with_compact_pairs(expr, kAllAxes & ~coordinates_.periodic()));
  }

  Expr add_temporary(const Expr& expr) {
    temporaries_.push_back(expr);
    return Expr::temporary(static_cast<int>(temporaries_.size()) - 1);
  }

  // An operator's argument in a form that may be shifted to the neighbours.
  Expr shiftable(const Expr& argument) {
    const auto [known, is_new] = shiftable_.try_emplace(argument.identity(), argument, 0);
    if (is_new) {
      const Expr everywhere = cache_.cached(coordinates_.continued(argument));
      known->second.second = is_cheap(everywhere) ? everywhere : add_temporary(everywhere);
    }
    return known->second.second;
  }

  // The width of the cell so many steps along an axis. A ghost is as wide as its mirror image.
  [[nodiscard]] Expr width(int axis, int steps) const {
    const Expr own = grid_.width(axis, grid_.wrapped_index(axis, coordinates_.periodic()));
    return shifted(coordinates_.mirrored(own, Faces().set()), axis, steps);
  }

  // The distance to the next centre on one side, which is -1 or 1.
  [[nodiscard]] Expr gap(int axis, int side) const {
    return (width(axis, 0) + width(axis, side)) / 2;
  }

  // f so many steps along an axis. A value outside the solid is extrapolated from inside.
  [[nodiscard]] Expr at(const Expr& f, int axis, int steps) const {
    if (solid_.is_constant() || steps == 0) return shifted(f, axis, steps);
    const Expr opposite = shifted(f, axis, -steps);
    const Expr continued = grid_.grading[axis]
                               ? f + (f - opposite) * (gap(axis, steps) / gap(axis, -steps))
                               : 2 * f - opposite;
    const Expr from_inside = select(shifted(solid_, axis, -steps), continued, f);
    return select(shifted(solid_, axis, steps), shifted(f, axis, steps), from_inside);
  }

  [[nodiscard]] Expr at(const Operands& operands, int axis, int steps) const {
    CellCoordinates::Displacement by;
    by[axis] = steps * grid_.spacing(axis);
    return at(operands.f, axis, steps) +
           coordinates_.continued(coordinates_.displaced(operands.ramp, by));
  }

  // Adds weight j times term(j), from j = 1, over a power of the spacing.
  template <class Term>
  [[nodiscard]] Expr add(Expr sum, const std::vector<double>& weights, int axis, int power,
                         const Term& term) const {
    for (auto j = static_cast<int>(weights.size()); j > 0; --j)
      sum = fma(weights[j - 1] / std::pow(grid_.spacing(axis), power), term(j), sum);
    return sum;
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
    for (int face = 0; face < kBoxFaces; ++face) {
      faces[face] = !reads_field(
          f, [&](int field) { return !scheme_.conditions.walls.at(field)[face].is_mirror(); });
    }
    return faces;
  }

  // The walls at which `f` has no ghosts that could be trusted. A field's ghosts know nothing of
  // its given flux, and neither do the second derivatives that are computed from them.
  [[nodiscard]] Faces without_ghosts(const Expr& f) const {
    constexpr Index kFewestPoints = 4;
    Faces faces;
    for (int field = 0; field < std::ssize(scheme_.conditions.walls); ++field) {
      for (int face = 0; face < kBoxFaces; ++face) {
        if (scheme_.conditions.walls[field][face].flux && grid_.points[face / 2] >= kFewestPoints &&
            order_along(f, face / 2, field) >= 2)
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
    Operands operands{shiftable(beyond_walls(periodic,
                                             [&](const Expr& f) {
                                               if (scheme_.in_series) return f;
                                               return node.op() == Op::kFirstDerivative
                                                          ? value_walls_.defined(f)
                                                          : value_walls_.reflected(f);
                                             })),
                      ramp};
    if (is_diffusion) {
      const bool is_local = node.arguments()[1].uses().operators == 0;
      const Expr safe = is_local ? value_walls_.of_one_sign(material) : material;
      operands.coefficient = shiftable(safe);
      if (!scheme_.in_series && may_jump(node.arguments()[1])) operands.jumping = material;
    }
    return operands_.emplace(node.identity(), operands).first->second;
  }

  // Nonzero if the coefficient jumps at any of the faces from `first` to `last` above the point's.
  Expr jumps_within(const Operands& operands, int axis, int first, int last) {
    if (!operands.jumping) return 0;
    const Expr jumps = shiftable(merge_(jumps_above(*operands.jumping, axis)));
    Expr count = 0;
    for (int steps = first; steps <= last; ++steps) count = count + shifted(jumps, axis, steps);
    return count;
  }

  // The slope and the coefficient on the face above the point, from its two cells alone.
  [[nodiscard]] Expr narrow_slope(const Operands& operands, int axis) const {
    return (at(operands, axis, 1) - at(operands, axis, 0)) / grid_.spacing(axis);
  }
  Expr narrow_coefficient(const Operands& operands, int axis) {
    const Expr mean = (operands.coefficient + at(operands.coefficient, axis, 1)) / 2;
    if (!operands.jumping) return mean;
    const Expr in_series = in_series_above(*operands.jumping, axis);
    return where(jumps_within(operands, axis, 0, 0), select(non_finite(in_series), mean, in_series),
                 mean);
  }

  // Raises a slope or a flux of second order to the scheme's order, from its values on the faces
  // around. Faces with a jump between them do not see each other, which keeps the matrix symmetric.
  Expr widened(const Expr& narrow, const Operands& operands, int axis) {
    const std::vector<double> weights = outer_sums(weights_.face_slope);
    Expr sum = narrow;
    for (int j = 1; j < std::ssize(weights); ++j) {
      for (const int steps : {-j, j}) {
        const Expr is_cut = jumps_within(operands, axis, std::min(steps, 0), std::max(steps, 0));
        sum = sum + select(is_cut, 0, weights[j] * (shifted(narrow, axis, steps) - narrow));
      }
    }
    return sum;
  }

  // The diffusive flux through the face above the point. The coefficient there keeps the sign of
  // its two cells, so that a steep change cannot make a mode grow.
  Expr flux(const Operands& operands, int axis) {
    const Expr& coefficient = operands.coefficient;
    const Expr gradient = add(0, weights_.face_slope, axis, 1, [&](int j) {
      return at(operands, axis, j) - at(operands, axis, 1 - j);
    });
    const Expr on_face = add(0, weights_.face_value, axis, 0, [&](int j) {
      return at(coefficient, axis, j) + at(coefficient, axis, 1 - j);
    });
    const Expr next = at(coefficient, axis, 1);
    if (scheme_.in_series) return select(on_face, coefficient * next / on_face, 0) * gradient;
    if (scheme_.order == 2)
      return (operands.jumping ? narrow_coefficient(operands, axis) : on_face) * gradient;
    const Expr least = min(coefficient, next);
    const Expr most = max(coefficient, next);
    const Expr wide = clamp(on_face, least - abs(Value(least)) / 2, most + abs(Value(most)) / 2);
    if (!operands.jumping) return add_temporary(gradient * wide);
    const int around = scheme_.order / 2 - 1;
    return add_temporary(widened(narrow_slope(operands, axis), operands, axis) *
                         select(jumps_within(operands, axis, -around, around),
                                narrow_coefficient(operands, axis), wide));
  }

  Expr through(Operands& operands, int axis) {
    if (!operands.through.contains(axis)) operands.through[axis] = flux(operands, axis);
    return operands.through[axis];
  }

  // What stands under the derivative, on the face above the point. Its differences between a cell's
  // faces give the central difference.
  Expr wide_flux(Op op, Operands& operands, int axis) {
    if (op == Op::kDiffusion) return widened(through(operands, axis), operands, axis);
    const bool is_first = op == Op::kFirstDerivative;
    return add(0, outer_sums(is_first ? weights_.slope : weights_.curvature), axis,
               is_first ? 0 : 1, [&](int j) {
                 return at(operands, axis, j) + (is_first ? 1 : -1) * at(operands, axis, 1 - j);
               });
  }

  // The same to second order, from the face's two cells.
  Expr narrow_flux(Op op, const Operands& operands, int axis) {
    if (op == Op::kFirstDerivative) return (at(operands, axis, 0) + at(operands, axis, 1)) / 2;
    return narrow_coefficient(operands, axis) * narrow_slope(operands, axis);
  }

  // The difference in the cells whose `central` one would read beyond a wall of the closure. Each
  // face has one flux for both of its cells, so the sum over the cells is exact.
  Expr closed(Expr central, Op op, Operands& operands, int axis, const Closure& closure) {
    const Index n = grid_.points[axis];
    const Index reach = op == Op::kDiffusion ? scheme_.order - 1 : scheme_.order / 2;
    const bool lower = closure.faces[std::size_t{2} * axis];
    const bool upper = closure.faces[std::size_t{2} * axis + 1];
    if (!lower && !upper) return central;
    const Expr narrow = narrow_flux(op, operands, axis);
    const Expr wide = wide_flux(op, operands, axis);
    // Face i lies below cell i.
    const auto flux_at = [&](Index face, Index cell) -> Expr {
      const auto steps = static_cast<int>(face - cell - 1);
      const Index depth = std::min(lower ? face : reach, upper ? n - face : reach);
      if (depth > 0) return shifted(depth < reach ? narrow : wide, axis, steps);
      if (!closure.extrapolates) return 0;
      const int inward = face == 0 ? 1 : -1;
      return 2 * shifted(narrow, axis, steps + inward) - shifted(narrow, axis, steps + 2 * inward);
    };
    std::set<Index> cells;
    for (Index depth = 0; depth < std::min(reach, n); ++depth) {
      if (lower) cells.insert(depth);
      if (upper) cells.insert(n - 1 - depth);
    }
    for (const Index cell : cells) {
      central =
          where(Expr::edge(axis, cell),
                (flux_at(cell + 1, cell) - flux_at(cell, cell)) / grid_.spacing(axis), central);
    }
    return central;
  }

  // The slope of f towards the next centre on one side, along the outward direction.
  [[nodiscard]] Expr outward_slope(const Expr& f, int axis, int side) const {
    return (at(f, axis, side) - f) / gap(axis, side);
  }

  // The slope of the parabola through three centres.
  [[nodiscard]] Expr graded_slope(const Expr& f, int axis) const {
    const Expr below = gap(axis, -1);
    const Expr above = gap(axis, 1);
    return (outward_slope(f, axis, 1) * below - outward_slope(f, axis, -1) * above) /
           (below + above);
  }

  // What diffuses in through a cell's two faces, over its volume. The halves of neighbouring cells
  // conduct in series, and a face of the solid's surface takes the cell's own coefficient.
  [[nodiscard]] Expr finite_volume_balance(const Expr& f, const Expr& coefficient, int axis) const {
    const Expr index = Expr::index(axis);
    Expr sum = 0;
    for (const int side : {-1, 1}) {
      const Expr next =
          select(shifted(solid_, axis, side), shifted(coefficient, axis, side), coefficient);
      const Expr weighted = width(axis, 0) * next + width(axis, side) * coefficient;
      const Expr on_face =
          coefficient.is(1)
              ? 1
              : select(weighted, 2 * gap(axis, side) * coefficient * next / weighted, 0);
      const Expr area = axis == 0 ? grid_.metric(grid_.face(0, index + (side > 0 ? 1 : 0))) : 1;
      sum = sum + area * on_face * outward_slope(f, axis, side);
    }
    if (axis > 0 || grid_.geometry == Geometry::kCartesian) return sum / width(axis, 0);
    const Expr volume = grid_.relative_measure(0, index) * grid_.spacing(0);
    return select(volume, sum / volume, 0);  // a ghost's centre may lie on the axis
  }

  // Adds the central difference along one axis.
  Expr add_central(const Expr& sum, Op op, Operands& operands, int axis) {
    const bool is_uneven =
        grid_.grading[axis] || (axis == 0 && grid_.geometry != Geometry::kCartesian);
    const auto f = [&](int steps) { return at(operands, axis, steps); };
    if (op == Op::kFirstDerivative) {
      if (grid_.grading[axis]) return sum + graded_slope(operands.f, axis);
      return add(sum, weights_.slope, axis, 1, [&](int j) { return f(j) - f(-j); });
    }
    if (is_uneven || (op == Op::kDiffusion && !solid_.is_constant()))
      return sum + finite_volume_balance(operands.f, operands.coefficient, axis);
    // Each term is exactly 0 in a uniform field.
    if (op == Op::kSecondDerivative) {
      return add(sum, weights_.curvature, axis, 2,
                 [&](int j) { return fma(-2, f(0), f(j) + f(-j)); });
    }
    if (operands.jumping) {
      const Expr above = wide_flux(op, operands, axis);
      return sum + (above - shifted(above, axis, -1)) / grid_.spacing(axis);
    }
    const Expr above = through(operands, axis);
    return add(sum, weights_.face_slope, axis, 1,
               [&](int j) { return shifted(above, axis, j - 1) - shifted(above, axis, -j); });
  }

  Expr difference(const Expr& node, const Closure& closure) {
    Operands& operands = operands_of(node);
    Expr sum = 0;
    for (const int axis : axes_in(axes_of(node) & scheme_.conditions.live_axes(grid_))) {
      sum = closure.faces.none() ? add_central(sum, node.op(), operands, axis)
                                 : sum + closed(add_central(0, node.op(), operands, axis),
                                                node.op(), operands, axis, closure);
    }
    return sum;
  }

  std::optional<Expr> replaced(const Expr& node) {
    if (node.uses().operators == 0) return merge_(coordinates_.at_centre(node));
    if (!is_derivative(node.op()))
      return is_operator(node.op()) ? std::optional(node) : std::nullopt;
    return difference(
        node, {scheme_.of_rates ? Faces() : without_ghosts(node.arguments().front()), true});
  }

  const Grid& grid_;
  const DifferenceScheme& scheme_;
  const DifferenceWeights& weights_ = DifferenceWeights::of_order(scheme_.order);
  CellCoordinates coordinates_{grid_, scheme_.conditions.boundaries};
  Expr solid_ = coordinates_.mirrored(coordinates_.at_centre(scheme_.solid_mask), Faces().set());
  ValueWalls value_walls_{coordinates_, scheme_.conditions};
  CoefficientCache& cache_;
  std::vector<Expr>& temporaries_;
  // By identity: each argument, which is held so that its identity is not reused, and its form.
  std::unordered_map<const void*, std::pair<Expr, Expr>> shiftable_;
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

// This leaves the cache out, which could only shorten the reach.
int DiscretizedFormulas::reach_of(std::span<const Value> given, const Grid& grid,
                                  const DifferenceScheme& scheme) {
  CoefficientCache none =
      CoefficientCache::none({grid, Decomposition::in_slabs(grid.points, 1), Precision::kDouble});
  const DiscretizedFormulas discretized(given, grid, scheme, none);
  StencilKernelSpec spec{{}, discretized.temporaries};
  for (const Value& value : discretized.values)
    spec.map.outputs.push_back({ArrayArg::field("result", kComplex), value});
  return quench::reach_of(spec);
}

}  // namespace quench
