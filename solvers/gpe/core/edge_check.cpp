#include "solvers/gpe/core/edge_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::gpe {
namespace {

constexpr Index kSlabs = 32;
constexpr double kNegligibleShare = 0.01;

constexpr ScalarArg kLeastMismatch{"least_mismatch"};
constexpr ScalarArg kIsSelected{"is_selected"};       // by component
constexpr ScalarArg kSlabsPerCell{"slabs_per_cell"};  // by axis; 0 along all but one
// The sums of the density. The first two have a member for each axis, and the last for each slab.
constexpr ResultName kInSeam{"in_seam"};
constexpr ResultName kAtKink{"at_kink"};
constexpr ResultName kInEighth{"in_eighth"};    // 2 axis + side
constexpr ResultName kInQuarter{"in_quarter"};  // 2 axis + side
constexpr ResultName kInSlab{"in_slab"};

// The cells at either end of an axis that make up so large a share of it, and at least one.
double cells_in(double share, Index points) {
  return std::max(std::round(share * static_cast<double>(points)), 1.0);
}

std::vector<Expr> selected_densities(const Model& model) {
  std::vector<Expr> n = densities(loads(kPsi, model.components()));
  for (int a = 0; a < model.components(); ++a) n[a] = n[a] * kIsSelected[a];
  return n;
}

bool has_sphere(const Model& model) {
  return model.dipolar && model.dipolar->kernel == Dipolar::Kernel::kSphere;
}

}  // namespace

EdgeCheck::EdgeCheck(Domain& domain, const Stage& stage, const Model& model)
    : domain_(domain), stage_(stage), model_(model), least_mismatch_(domain, kLeastMismatch) {
  for (const int axis : axes_in(stage.checks[Check::kEdge] ? kAllAxes : 0)) {
    if ((stage.periodic_by_default & grid_.long_axes() & axis_bit(axis)) || is_isolated_along(axis))
      axes_.push_back(axis);
  }
  if (axes_.empty()) return;
  const std::vector<Expr> n = selected_densities(model);
  const Expr total = std::accumulate(n.begin(), n.end(), Expr(0));
  KernelSpec spec{"edge_check", {}, {sum_of(kNorm, total)}};
  for (const int axis : axes_) {
    const Index points = grid_.points[axis];
    const std::array depths{Expr::index(axis), static_cast<double>(points - 1) - Expr::index(axis)};
    const Expr in_seam = less(min(depths[0], depths[1]), cells_in(0.5 / kSlabs, points));
    Expr at_kink = 0;
    for (int a = 0; a < model.components(); ++a) {
      const Expr mismatch = mismatch_at_seam(axis, a);
      if (!mismatch.is(0))
        at_kink = at_kink + n[a] * max(less(least_mismatch_[0], mismatch), non_finite(mismatch));
    }
    spec.reductions.push_back(sum_of(kInSeam[axis], in_seam * total));
    spec.reductions.push_back(sum_of(kAtKink[axis], where(in_seam, at_kink, 0)));
    for (const int side : {0, 1}) {
      spec.reductions.insert(
          spec.reductions.end(),
          {sum_of(kInEighth[2 * axis + side], less(depths[side], cells_in(0.125, points)) * total),
           sum_of(kInQuarter[2 * axis + side],
                  less(depths[side], cells_in(0.25, points)) * total)});
    }
  }
  near_faces_.emplace(domain, spec);
  interacts_ = model.members_interact(domain.members());
  potentials_.emplace(parts_of(model.potential), stage);
}

// Walls are left out, since they may well confine a cloud.
bool EdgeCheck::is_isolated_along(int axis) const {
  return model_.dipolar && model_.dipolar->is_isolated_along(axis) &&
         stage_.boundaries[axis] == Boundary::kPeriodic;
}

// How far the potential near one face differs from its own formula near the other: its jump, plus
// what its kink amounts to across a slab. Rotation acts through x and y, which always jump.
Expr EdgeCheck::mismatch_at_seam(int axis, int component) const {
  constexpr double kStride = 1e-4;  // of the box's length
  if (!(stage_.periodic_by_default & axis_bit(axis))) return 0;
  const Expr& potential = real(model_.potential[component]);
  const auto at = [&](double position) {
    return Rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kCoordinate || static_cast<int>(node.leaf().id) != axis)
        return std::nullopt;
      return position;
    })(potential);
  };
  const auto across = [&](double offset) {
    return at(grid_.lower[axis] + offset) - at(grid_.upper[axis] + offset);
  };
  Expr mismatch = 0;
  if (potential.uses().axes & axis_bit(axis)) {
    const Expr above = across(kStride * grid_.length(axis));
    const Expr below = across(-kStride * grid_.length(axis));
    mismatch = (abs(Value(above + below)) + abs(Value(above - below)) / (kStride * kSlabs)) / 2;
  }
  const Expr& rotation = real(model_.rotation);
  return axis < 2 ? select(rotation, Expr(std::numeric_limits<double>::max()), mismatch) : mismatch;
}

Bindings EdgeCheck::selecting(const FieldSet& psi, int component) const {
  std::vector<double> is_selected(model_.components(), component == kAllComponents ? 1 : 0);
  if (component != kAllComponents) is_selected[component] = 1;
  return {{kPsi, psi}, {kIsSelected, is_selected}};
}

// The seam is a whole number of cells thick, so its sums are scaled to a slab's thickness.
EdgeCheck::NearFaces EdgeCheck::near_faces(const MemberResults& sums, int axis, int component,
                                           double least_norm) const {
  const double norm = std::max(sums[kNorm], least_norm);
  const Index points = grid_.points[axis];
  const double to_slab =
      static_cast<double>(points) / (2 * kSlabs * cells_in(0.5 / kSlabs, points)) / norm;
  const auto emptier = [&](const ResultName& name) {
    const Index first = Index{2} * axis;
    return std::min(sums[name[first]], sums[name[first + 1]]) / norm;
  };
  return {sums.member,
          axis,
          component,
          sums[kInSeam[axis]] * to_slab,
          sums[kAtKink[axis]] * to_slab,
          emptier(kInEighth),
          emptier(kInQuarter),
          sums[kNorm] / norm};
}

std::vector<double> EdgeCheck::profile(const FieldSet& psi, Index member, int axis, int component) {
  if (!slabs_) {
    Expr place = 0;
    for (int i = 0; i < kAxes; ++i) place = place + (Expr::index(i) + 0.5) * kSlabsPerCell[i];
    const Expr slab = Expr::apply(Op::kFloor, place);
    const std::vector<Expr> n = selected_densities(model_);
    const Expr density = std::accumulate(n.begin(), n.end(), Expr(0));
    KernelSpec spec{"density_profile"};
    for (Index i = 0; i < kSlabs; ++i) {
      spec.reductions.push_back(
          sum_of(kInSlab[i], select(equal(slab, static_cast<double>(i)), density, 0)));
    }
    slabs_.emplace(domain_, spec);
  }
  std::vector<double> shares(std::min(kSlabs, grid_.points[axis]));
  std::array<double, kAxes> slabs_per_cell{};
  slabs_per_cell[axis] =
      static_cast<double>(shares.size()) / static_cast<double>(grid_.points[axis]);
  const auto [known, is_new] = profiles_.try_emplace({axis, component});
  if (is_new)
    known->second =
        slabs_->run({selecting(psi, component), {kSlabsPerCell, slabs_per_cell}}).results();
  std::array<double, kSlabs> sums{};
  for (Index i = 0; i < kSlabs; ++i) sums[i] = known->second.of(member)[kInSlab[i]];
  const double total = std::reduce(sums.begin(), sums.end());
  for (Index i = 0; i < std::ssize(shares); ++i) shares[i] = sums[i] / total;
  return shares;
}

// Unlike a gas in a deep lattice, a cloud leaves one of the outer eighths nearly empty, or else the
// seam and no slab in between.
bool EdgeCheck::is_one_cloud(const FieldSet& psi, const NearFaces& near) {
  constexpr double kFilledEighth = 0.04;
  if (near.in_eighths < kFilledEighth) return true;
  if (stage_.checks.is_exceeded(Check::kEdge, near.seam)) return false;
  const std::vector<double> shares = profile(psi, near.member, near.axis, near.component);
  const auto is_filled = [&](double share) {
    return share * static_cast<double>(shares.size()) > 0.25;
  };
  const auto first = std::ranges::find_if(shares, is_filled);
  const auto last = std::find_if_not(first, shares.end(), is_filled);
  return first != shares.begin() && std::none_of(last, shares.end(), is_filled);
}

// A cloud meets itself if it reaches the seam from both sides, or leaves no slab empty. A barrier
// keeps some slabs empty, so with one, half of them are enough. A soliton that crosses the seam
// does neither.
double EdgeCheck::share_that_meets(const FieldSet& psi, const NearFaces& near,
                                   double& on_both_sides) {
  const bool is_in_seam = stage_.checks.is_exceeded(Check::kEdge, near.seam);
  if (!is_in_seam)
    on_both_sides = stage_.checks.is_exceeded(Check::kEdge, near.in_quarters) ? 1 : 0;
  if (on_both_sides != 0) return near.seam;
  if (!is_in_seam) return std::min(near.seam, near.in_quarters);
  const bool has_barrier = std::ranges::any_of(model_.potential, [&](const Formula& potential) {
    return (formula::of_member(near.member)(real(potential)).uses().axes & axis_bit(near.axis)) !=
           0;
  });
  std::vector<double> shares = profile(psi, near.member, near.axis, near.component);
  std::ranges::sort(shares);
  return std::min(shares[has_barrier ? shares.size() / 2 : 0], near.seam);
}

// A cloud that begins clear of the seam may neither meet itself nor reach a kink there.
//
// A kink is also a fault for a ground state, and for a smooth cloud whose tails already lie on it.
// It is none for a gas that the deck spreads over the whole box, or that noise does. A component
// that begins empty counts as a cloud if the whole does.
void EdgeCheck::inspect_seam(const FieldSet& psi, const NearFaces& near, Numbers& memory,
                             std::vector<Finding>& findings) {
  const int axis = near.axis;
  const char* const name = kAxisNames[axis];
  const bool is_whole = near.component == kAllComponents;
  const std::string suffix = is_whole ? "" : std::to_string(near.component + 1);
  const std::string norm = is_whole ? "the norm" : "norm" + suffix;
  const auto key = [&](const char* how) { return fmt::format("began_{}_{}", how, name); };
  const auto began = [&](const char* how, bool is_so) {
    const std::string of_whole = key(how);
    if (memory.contains(of_whole + suffix)) return memory.at(of_whole + suffix) != 0;
    if (near.fullness < 1) is_so = memory.at(of_whole) != 0;
    memory[of_whole + suffix] = is_so ? 1 : 0;
    return is_so;
  };
  const bool is_in_seam = stage_.checks.is_exceeded(Check::kEdge, near.seam);
  const bool is_cloud =
      !stage_.is_stationary() && !memory.contains(key("clear") + suffix) && is_one_cloud(psi, near);
  if (stage_.is_stationary() ||
      began("as_cloud", is_cloud && (stage_.starts_smooth || !is_in_seam))) {
    // What the kink sends back beats with the cloud, and interactions amplify that disturbance.
    const bool counts_twice = stage_.evolves() && interacts_[near.member];
    findings.push_back(
        {Check::kEdge, (counts_twice ? 2 : 1) * near.at_kink,
         fmt::format("the box is too small along {0}: {1:.2g} of {3} lies at its faces, across "
                     "which the {2} has a kink or a jump{4}. Use a longer box along {0}, or set "
                     "boundary.{0} to \"wall\" or \"periodic\" if that is meant",
                     name, near.at_kink,
                     real(model_.rotation).is(0) || axis == 2 ? "potential" : "rotating trap", norm,
                     counts_twice ? "; with interactions that counts twice" : "")});
  }
  if (stage_.is_stationary() || !began("clear", is_cloud && !is_in_seam)) return;
  const double share =
      share_that_meets(psi, near, memory[fmt::format("on_both_sides_{}{}", name, suffix)]);
  findings.push_back(
      {Check::kEdge, share,
       fmt::format(
           "the box is too small along {0}: the cloud wraps round it and meets itself, with "
           "{1:.2g} of {2} at its faces. Use a longer box along {0}, or if it is a "
           "ring, set boundary.{0} = \"periodic\"",
           name, share, norm)});
}

// The share of the pairs of atoms that are further apart than the sphere reaches, or whose periodic
// images are nearer.
Finding EdgeCheck::beyond_sphere(const FieldSet& psi, Index member, int axis) {
  const std::vector<double> shares = profile(psi, member, axis);
  const double radius = model_.dipolar.value().radius;
  const double reach = std::min(radius, grid_.length(axis) - radius) / grid_.length(axis) *
                       static_cast<double>(shares.size());
  double pairs = 0;
  for (Index i = 0; i < std::ssize(shares); ++i) {
    for (Index j = 0; j < i; ++j)
      pairs += 2 * shares[i] * shares[j] * std::clamp(static_cast<double>(i - j) - reach, 0.0, 1.0);
  }
  if (reach <= 0) pairs = 1;
  return {Check::kEdge, pairs,
          fmt::format("the cloud is too long along {} for the dipolar kernel \"sphere\" of radius "
                      "{:g}: {:.2g} of its pairs of atoms lie beyond that radius, or feel each "
                      "other's periodic images. Use kernel = \"isolated\", or a larger box",
                      kAxisNames[axis], radius, pairs)};
}

void EdgeCheck::inspect_faces(const FieldSet& psi, std::span<const Results> sums, Index member,
                              Numbers& memory, std::vector<Finding>& findings) {
  const MemberResults whole = sums.front().of(member);
  for (const int axis : axes_) {
    const NearFaces near = near_faces(whole, axis, kAllComponents, 0);
    if (is_isolated_along(axis)) {
      findings.push_back(
          {Check::kEdge, near.seam,
           fmt::format("the box is too small along {0}: {1:.2g} of the norm lies at its faces, but "
                       "gpe.dipolar is \"isolated\". Use a longer box along {0}, or for a gas that "
                       "fills it, add \"{0}\" to gpe.dipolar.periodic",
                       kAxisNames[axis], near.seam)});
    } else if (watches_seams()) {
      inspect_seam(psi, near, memory, findings);
    }
  }

  // An impurity matters however small it is, but not a trace that the other components feed.
  const double least_norm = (model_.mixes() ? kNegligibleShare : 1e-12) * whole[kNorm];
  for (int a = 0; a + 1 < std::ssize(sums); ++a) {
    const MemberResults own = sums[a + 1].of(member);
    for (const int axis : axes_) {
      if (!is_isolated_along(axis))
        inspect_seam(psi, near_faces(own, axis, a, least_norm), memory, findings);
    }
  }
}

Bindings EdgeCheck::negligible_mismatches(const Clock& clock,
                                          std::span<const std::optional<double>> energies) {
  return least_mismatch_.bindings(for_members(domain_.members(), [&](Index member) {
    double depth = 0;
    for (const formula::Interval& range :
         potentials_.value()(member, clock.stage_time, clock.stage_time))
      depth = std::max(depth, range.upper - range.lower);
    return kNegligibleShare * std::min(depth, energies[member].value_or(0));
  }));
}

std::map<int, double> EdgeCheck::shares_at_kinks(const FieldSet& fields, double energy) {
  if (!near_faces_) return {};
  const Bindings least = negligible_mismatches({}, std::array{std::optional(energy)});
  const Results sums = near_faces_->run({selecting(fields, kAllComponents), least}).results();
  std::map<int, double> shares;
  for (const int axis : axes_)
    shares[axis] = near_faces(sums.of(0), axis, kAllComponents, 0).at_kink;
  return shares;
}

ByMember<std::vector<Finding>> EdgeCheck::inspect(const FieldSet& psi, const Clock& clock,
                                                  const Bindings& of_potential,
                                                  std::span<const std::optional<double>> energies,
                                                  std::span<Numbers> memories) {
  profiles_.clear();
  std::vector<Results> sums;
  if (near_faces_) {
    const Bindings least = negligible_mismatches(clock, energies);
    const int watched = watches_seams() && model_.components() > 1 ? model_.components() : 0;
    for (int component = kAllComponents; component < watched; ++component)
      sums.push_back(near_faces_->run({selecting(psi, component), least, of_potential}).results());
  }
  return for_members(domain_.members(), [&](Index member) {
    std::vector<Finding> findings;
    if (!energies[member]) return findings;
    for (const int axis : axes_in(has_sphere(model_) ? grid_.long_axes() : 0))
      findings.push_back(beyond_sphere(psi, member, axis));
    if (near_faces_) inspect_faces(psi, sums, member, memories[member], findings);
    return findings;
  });
}

}  // namespace quench::gpe
