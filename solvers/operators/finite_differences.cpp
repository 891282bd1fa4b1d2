#include "solvers/operators/finite_differences.hpp"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <unordered_map>

#include "kernels/formula/neighbours.hpp"
#include "kernels/formula/operators.hpp"
#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/mesh/grid.hpp"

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

class Differences {
 public:
  Differences(const Grid& grid, const DifferenceScheme& scheme, CoefficientCache& cache,
              std::vector<Expr>& temporaries)
      : grid_(grid), scheme_(scheme), cache_(cache), temporaries_(temporaries) {}

  Expr operator()(const Expr& expr) {
    return cache_.cached(replace_(merge_(coordinates_.at_centre(expr))));
  }

 private:
  using Faces = std::bitset<kBoxFaces>;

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

  // Adds weight j times term(j), from j = 1, over a power of the spacing.
  template <class Term>
  [[nodiscard]] Expr add(Expr sum, const std::vector<double>& weights, int axis, int power,
                         const Term& term) const {
    for (auto j = static_cast<int>(weights.size()); j > 0; --j)
      sum = fma(weights[j - 1] / std::pow(grid_.spacing(axis), power), term(j), sum);
    return sum;
  }

  // The faces of the box at which all the fields in `f` are insulated.
  [[nodiscard]] Faces closed_faces(const Expr& f) const {
    Faces faces = Faces().set();
    for (const Expr& node : formula::post_order({&f, 1})) {
      if (node.leaf().name == CoefficientCache::kName) continue;
      for (std::size_t field = 0; field < scheme_.conditions.walls.size(); ++field) {
        if (node.op() != Op::kTemporary && (node.op() != Op::kLoad || node.leaf().id != field))
          continue;
        for (int face = 0; face < kBoxFaces; ++face)
          faces[face] = faces[face] && scheme_.conditions.walls[field][face].is_insulated();
      }
    }
    return faces;
  }

  // Beyond a Dirichlet face, a ghost may leave the range in which a coefficient such as u
  // or sqrt(u) is positive. Its mirror image then stands in, or no flux would cross the face.
  [[nodiscard]] Expr safe_at_walls(const Expr& coefficient) const {
    const std::vector<Expr> nodes = formula::post_order({&coefficient, 1});
    if (std::ranges::any_of(nodes, reads_elsewhere)) return coefficient;
    const Expr of_images = Rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kLoad) return std::nullopt;
      Expr image = node;
      for (int face = 0; face < 2 * grid_.dimensions; ++face) {
        const FaceCondition& wall = scheme_.conditions.walls.at(node.leaf().id)[face];
        if (wall.kind != FaceCondition::Kind::kDirichlet ||
            scheme_.conditions.boundaries[face / 2] != Boundary::kWall)
          continue;
        const Expr index = Expr::index(face / 2);
        const auto last = static_cast<double>(grid_.points[face / 2] - 1);
        const Expr given = coordinates_.projected_on_face(
            node.leaf().re_or_im == 0 ? wall.given.re : wall.given.im, face);
        image = where(face % 2 == 0 ? less(index, 0) : less(last, index), 2 * given - image, image);
      }
      return image;
    })(coefficient);
    if (of_images.identity() == coefficient.identity()) return coefficient;
    return select(less(0, coefficient * of_images), coefficient, of_images);
  }

  // The diffusive flux through the face above the point. The coefficient there keeps the sign of
  // its two cells, so that a jump cannot make a mode grow.
  Expr flux(const Expr& f, const Expr& coefficient, int axis) {
    const Expr gradient = add(0, weights_.face_slope, axis, 1,
                              [&](int j) { return at(f, axis, j) - at(f, axis, 1 - j); });
    const Expr on_face = add(0, weights_.face_value, axis, 0, [&](int j) {
      return at(coefficient, axis, j) + at(coefficient, axis, 1 - j);
    });
    const Expr next = at(coefficient, axis, 1);
    if (scheme_.in_series) return select(on_face, coefficient * next / on_face, 0) * gradient;
    if (scheme_.order == 2) return on_face * gradient;
    const Expr least = min(coefficient, next);
    const Expr most = max(coefficient, next);
    return add_temporary(
        gradient * clamp(on_face, least - abs(Value(least)) / 2, most + abs(Value(most)) / 2));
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

  Expr difference(const Expr& node) {
    if (!is_operator(node.op())) return node;
    const Expr f = shiftable(node.arguments().front());
    // A mirrored coefficient lets no flux through an insulated face, at any order.
    const Expr coefficient =
        node.op() == Op::kDiffusion
            ? shiftable(coordinates_.mirrored(safe_at_walls(node.arguments()[1]),
                                              closed_faces(node.arguments()[0])))
            : 1;
    Expr sum = 0;
    for (const int axis : axes_in(axes_of(node) & scheme_.conditions.live_axes(grid_))) {
      const bool is_uneven =
          grid_.grading[axis] || (axis == 0 && grid_.geometry != Geometry::kCartesian);
      if (node.op() == Op::kFirstDerivative && grid_.grading[axis]) {
        sum = sum + graded_slope(f, axis);
      } else if (node.op() == Op::kFirstDerivative) {
        sum = add(sum, weights_.slope, axis, 1,
                  [&](int j) { return at(f, axis, j) - at(f, axis, -j); });
      } else if (is_uneven || (node.op() == Op::kDiffusion && !solid_.is_constant())) {
        sum = sum + finite_volume_balance(f, coefficient, axis);
      } else if (node.op() == Op::kSecondDerivative) {
        // Each term is exactly 0 in a uniform field.
        sum = add(sum, weights_.curvature, axis, 2,
                  [&](int j) { return fma(-2, f, at(f, axis, j) + at(f, axis, -j)); });
      } else {
        const Expr through = flux(f, coefficient, axis);
        sum = add(sum, weights_.face_slope, axis, 1, [&](int j) {
          return shifted(through, axis, j - 1) - shifted(through, axis, -j);
        });
      }
    }
    return sum;
  }

  const Grid& grid_;
  const DifferenceScheme& scheme_;
  const DifferenceWeights& weights_ = DifferenceWeights::of_order(scheme_.order);
  CellCoordinates coordinates_{grid_, scheme_.conditions.boundaries};
  Expr solid_ = coordinates_.mirrored(coordinates_.at_centre(scheme_.solid_mask), Faces().set());
  CoefficientCache& cache_;
  std::vector<Expr>& temporaries_;
  // By identity: each argument, which is held so that its identity is not reused, and its form.
  std::unordered_map<const void*, std::pair<Expr, Expr>> shiftable_;
  Rewriter merge_ = formula::merger();
  Rewriter replace_{[](const Expr& /*node*/) { return std::nullopt; },
                    [this](const Expr& node) { return difference(node); }};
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
  for (const Value& value : given) values.push_back(value.each_part(differences));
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
