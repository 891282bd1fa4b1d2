#include "solvers/equations/walls.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/operators.hpp"
#include "kernels/formula/parity.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/operators/series.hpp"
#include "solvers/stage/white_noise.hpp"

namespace quench::equations {
namespace {

using formula::Parity;
using Kind = FaceCondition::Kind;

// How formulas behave under the reflection in one face.
class ReflectionParity {
 public:
  ReflectionParity(int face, std::span<const FaceConditions> walls) : face_(face), walls_(walls) {}

  // The parity of the flux under a derivative along the face's axis.
  Parity of_flux(const Expr& derivative) {
    if (derivative.op() == Op::kFirstDerivative) return of(derivative.arguments().front());
    return flipped(of_second_derivative(derivative));
  }

 private:
  static Parity flipped(Parity parity) {
    if (parity == Parity::kNeither) return parity;
    return parity == Parity::kEven ? Parity::kOdd : Parity::kEven;
  }

  Parity of(const Expr& expr, bool has_mirrored_position = false) {
    return parity_of(expr, [&](const Expr& leaf) {
      if (is_derivative(leaf.op())) return of_derivative(leaf);
      if (leaf.op() == Op::kFourier) return of_multiplier(leaf);
      if (const std::optional<int> field = field_read_by(leaf)) {
        const FaceCondition& wall = walls_[*field][face_];
        if (wall.kind == Kind::kDirichlet && wall.given.is(0)) return Parity::kOdd;
        return wall.is_mirror() ? Parity::kEven : Parity::kNeither;
      }
      const bool is_even = is_operator(leaf.op()) || !(leaf.uses().axes & axis_bit(face_ / 2)) ||
                           (has_mirrored_position && !leaf.uses().data);
      return is_even ? Parity::kEven : Parity::kNeither;
    });
  }

  Parity of_derivative(const Expr& node) {
    if (const auto found = known_.find(node.identity()); found != known_.end())
      return found->second;
    if (node.op() != Op::kFirstDerivative)
      return known_[node.identity()] = of_second_derivative(node);
    const Parity inner = of(node.arguments().front());
    return known_[node.identity()] = axes_of(node) == axis_bit(face_ / 2) ? flipped(inner) : inner;
  }

  Parity of_multiplier(const Expr& node) {
    const Expr& argument = node.arguments().front();
    if (held_axes_of(argument, walls_) & axis_bit(face_ / 2)) return Parity::kOdd;
    return of(argument);
  }

  // Differences reflect a function of a held field about its value on the wall, and mirror the
  // coefficient of a function of mirrored fields.
  Parity of_second_derivative(const Expr& node) {
    const Expr& f = node.arguments().front();
    const auto is_held = [&](const Expr& leaf) {
      const std::optional<int> field = field_read_by(leaf);
      return field && walls_[*field][face_].kind == Kind::kDirichlet;
    };
    if (!formula::is_affine(f, is_held)) return Parity::kNeither;
    if (node.op() == Op::kDiffusion) {
      const Expr& coefficient = node.arguments()[1];
      const bool is_mirrored =
          !reads_field(f, [&](int i) { return !walls_[i][face_].is_mirror(); });
      if (formula::depends_on(coefficient, is_held)) return Parity::kNeither;
      if (of(coefficient, is_mirrored) != Parity::kEven) return Parity::kNeither;
    }
    return of(f);
  }

  int face_;
  std::span<const FaceConditions> walls_;
  std::unordered_map<const void*, Parity> known_;
};

// A field's rate as one axis sees it.
struct RateAlong {
  RateAlong(const Value& rate, int field, int axis) {
    for (const Expr& part : {rate.re, rate.im}) {
      for (const ScaledTerm& term : terms_of_rate(part)) {
        const bool is_divergence = term.is_divergence_along(axis);
        int& order = is_divergence ? order_of_divergences : order_of_others;
        for (const Expr& node : outermost_derivatives(term.node)) {
          if (!(axes_of(node) & axis_bit(axis))) continue;
          (is_divergence ? divergences : others).push_back(node);
          order = std::max(order, order_along(node, axis, field));
        }
      }
    }
  }

  std::vector<Expr> divergences;
  std::vector<Expr> others;  // the derivatives along the axis that are no terms of their own
  // How often each kind of term differentiates the rate's own field.
  int order_of_divergences = 0;
  int order_of_others = 0;
};

// Settles the conditions of all the fields at one face.
class FaceSettler {
 public:
  FaceSettler(int face, std::span<const std::string> names, std::span<const Value> rates,
              std::span<const WallRequests> requests, std::vector<FaceConditions>& walls)
      : face_(face), names_(names), requests_(requests), walls_(walls), orders_(rates.size()) {
    for (int field = 0; field < std::ssize(rates); ++field) {
      rates_.emplace_back(rates[field], field, face / 2);
      for (const Value& rate : rates)
        orders_[field] = std::max(orders_[field], order_along(rate.re + rate.im, face / 2, field));
    }
  }

  void settle(Index points, bool is_spectral) {
    // On a shorter axis, a coefficient's image in a ghost cell may lie beyond the other face.
    constexpr Index kFewestMirroredPoints = 8;
    const bool can_mirror = is_spectral || points >= kFewestMirroredPoints || points == 1;
    const auto fields = static_cast<int>(rates_.size());
    for (int field = 0; field < fields; ++field) take_request(field, points);
    // A field that loses its mirror may take another's symmetry with it.
    for (bool has_changed = true; has_changed;) {
      has_changed = false;
      for (int field = 0; field < fields; ++field) has_changed |= give_up_mirror(field);
    }
    for (int field = 0; field < fields; ++field) {
      require_fitting_rate(field);
      if (is_closed_by_symmetry(field) && can_mirror) wall(field).flux.reset();
    }
  }

 private:
  FaceCondition& wall(int field) { return walls_[field][face_]; }
  [[nodiscard]] const WallRequest& request(int field) const { return requests_[field][face_]; }
  [[nodiscard]] const char* axis_name() const { return kAxisNames[face_ / 2]; }

  [[noreturn]] void refuse(int field, const std::string& cause) const {
    throw InputError(fmt::format("{}: {}", request(field).origin, cause));
  }

  [[noreturn]] void refuse_without_flux(int field) const {
    refuse(field,
           fmt::format("the rate of {0} has no flux along {1}: none of its terms is a "
                       "derivative as a whole, as diffuse(D, {0}) and d{1}(v*{0}) are. Write "
                       "it in that form, or give {0} a gradient or a value",
                       names_[field], axis_name()));
  }

  void take_request(int field, Index points) {
    const auto& [kind, origin, value, gradient, flux] = request(field);
    const RateAlong& rate = rates_[field];
    const int count = (value ? 1 : 0) + (gradient ? 1 : 0) + (flux ? 1 : 0);
    if (count > 1 && orders_[field] < 4) {
      refuse(field, fmt::format("two conditions on a face need a rate of fourth order, but the "
                                "derivatives of {} along {} have order {}. Keep one of them",
                                names_[field], axis_name(), orders_[field]));
    }
    if (flux && rate.divergences.empty()) refuse_without_flux(field);
    if (value && gradient && points < 2) {
      refuse(field, fmt::format("a value and a gradient together need at least 2 points along {}",
                                axis_name()));
    }
    FaceCondition& own = wall(field);
    if (gradient) own = {Kind::kNeumann, gradient->value};
    if (value) own = {gradient ? Kind::kClamped : Kind::kDirichlet, value->value, own.given};
    const bool is_closed = kind == WallRequest::Kind::kClosed ||
                           (gradient && count == 1 && rate.order_of_divergences >= 4);
    if (flux || (is_closed && !rate.divergences.empty())) own.flux = flux ? flux->value : 0.0;
  }

  [[nodiscard]] bool pass_nothing(std::span<const Expr> derivatives) const {
    return std::ranges::all_of(
        derivatives, [&](const Expr& node) { return passes_nothing(node, face_, walls_); });
  }

  bool is_closed_by_symmetry(int field) {
    const std::optional<Value>& flux = wall(field).flux;
    return flux && flux->is(0) && pass_nothing(rates_[field].divergences);
  }

  // Up to second order a flux is the only condition, and the gradient is whatever follows from it.
  bool give_up_mirror(int field) {
    if (!wall(field).flux || !wall(field).is_mirror() || orders_[field] > 2 ||
        is_closed_by_symmetry(field))
      return false;
    wall(field).kind = Kind::kExtrapolate;
    return true;
  }

  // A term that is no divergence would obey no condition at all, if it had the highest order.
  void require_fitting_rate(int field) {
    const RateAlong& rate = rates_[field];
    const bool is_closed = request(field).kind == WallRequest::Kind::kClosed;
    if (is_closed && rate.divergences.empty() && !pass_nothing(rate.others))
      refuse_without_flux(field);
    const bool is_imposed =
        (is_closed || request(field).flux) && wall(field).flux && !is_closed_by_symmetry(field);
    if (!is_imposed || rate.order_of_others < std::max(rate.order_of_divergences, 2)) return;
    refuse(field, fmt::format("the flux of {0} leaves out a term with a derivative of order {1}, "
                              "because that term is no derivative as a whole. Write it as "
                              "diffuse(D, {0}) is written, or give {0} a gradient instead",
                              names_[field], rate.order_of_others));
  }

  int face_;
  std::span<const std::string> names_;
  std::span<const WallRequests> requests_;
  std::vector<FaceConditions>& walls_;
  std::vector<RateAlong> rates_;
  std::vector<int> orders_;  // how often any rate differentiates each field
};

}  // namespace

std::vector<FaceConditions> settle_walls(const Stage& stage, bool is_spectral,
                                         std::span<const std::string> names,
                                         std::span<const Formula> rates,
                                         std::span<const WallRequests> requests) {
  std::vector<FaceConditions> walls(rates.size());
  const auto walled = static_cast<AxisSet>(kAllAxes & ~periodic_axes(stage.boundaries));
  std::vector<Value> paired;
  for (const Formula& rate : rates) {
    paired.push_back(without_noise(rate.value).each_part([&](const Expr& part) {
      return with_compact_pairs(part, walled);
    }));
  }
  for (const int axis : axes_in(walled)) {
    for (const int face : {2 * axis, 2 * axis + 1})
      FaceSettler(face, names, paired, requests, walls)
          .settle(stage.grid.points[axis], is_spectral);
  }
  return walls;
}

Expr with_held_values(const Expr& expr, int face, std::span<const FaceConditions> walls) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    const std::optional<int> field = field_read_by(node);
    if (!field || !walls[*field][face].holds_value()) return std::nullopt;
    const Value& given = walls[*field][face].given;
    const bool is_real =
        node.op() == Op::kVariable ? node.leaf().id % 2 == 0 : node.leaf().re_or_im == 0;
    return is_real ? given.re : given.im;
  })(expr);
}

bool sets_flux(const FaceConditions& walls, const WallRequests& requests) {
  return std::ranges::any_of(walls,
                             [](const FaceCondition& wall) { return wall.flux.has_value(); }) ||
         std::ranges::any_of(requests, [](const WallRequest& request) {
           return request.kind == WallRequest::Kind::kClosed || request.flux;
         });
}

Expr with_every_divergence(const Expr& rate, const Expr& literal) {
  Expr sum = 0;
  bool has_gained = false;
  for (const ScaledTerm& written : terms_of_rate(literal)) {
    const auto& [factor, node] = written;
    const bool is_divergence = std::ranges::any_of(
        axes_in(kAllAxes), [&](int axis) { return written.is_divergence_along(axis); });
    Expr term = with_chain_rule(node);
    if (is_divergence && term.uses().operators == 0 && !term.is(0)) {
      const std::span<const Expr> of = node.arguments();
      term = Expr::apply_operator(node.op(), axes_of(node), with_chain_rule(of.front()),
                                  with_chain_rule(of.back()));
      has_gained = true;
    }
    sum = sum + ScaledTerm{with_chain_rule(factor), term}.value();
  }
  return has_gained ? sum : rate;
}

void require_walls_of_series(const Stage& stage, std::span<const std::string> names,
                             std::span<const FaceConditions> walls,
                             std::span<const WallRequests> requests) {
  for (std::size_t field = 0; field < walls.size(); ++field) {
    for (int face = 0; face < kBoxFaces; ++face) {
      if (stage.boundaries[face / 2] == Boundary::kPeriodic) continue;
      const FaceCondition& wall = walls[field][face];
      const bool fits =
          wall.kind == Kind::kDirichlet ? wall.given.is(0) && !wall.flux : wall.is_insulated();
      if (fits && wall.kind == walls[field][face - face % 2].kind) continue;
      throw InputError(fmt::format(
          "{}: {} is \"spectral\", which takes only walls that are insulated or hold "
          "0, with the same condition on {} at both faces of an axis. Use method = \"stencil\"",
          requests[field][face].origin, stage.origin, names[field]));
    }
  }
}

bool passes_nothing(const Expr& derivative, int face, std::span<const FaceConditions> walls) {
  return ReflectionParity(face, walls).of_flux(derivative) == Parity::kOdd;
}

}  // namespace quench::equations
