// The limit that walls and detunings set on a split step, whose phase V dt / hbar must not wrap.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/evolution/split_step_limit.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::gpe {

// A wave gets about sqrt(hbar dt / m) into a wall in one step, so V is compared across a few such
// distances, and across one cell for the sake of thin walls. The seam is the edge check's concern.
ByMember<double> SplitStepLimit::highest_walls(const FieldSet& psi, const Clock& clock,
                                               const Bindings& reached) {
  if (!walls_) {
    const Grid& grid = stage_.grid;
    const double depth = std::sqrt(model_.hbar * stage_.dt() / std::ranges::min(model_.mass));
    Expr highest = 0;
    for (int a = 0; a < model_.components(); ++a) {
      const Expr here = grid.locator()(potentials_[a]);
      Expr rise = 0;
      for (const int axis : axes_in(here.uses().axes & grid.long_axes())) {
        const double cells = std::max(std::round(depth / grid.spacing(axis)), 1.0);
        for (const double offset : {1.0, -1.0, 4 * cells, -4 * cells}) {
          Rewriter moved([&](const Expr& node) -> std::optional<Expr> {
            if (node.op() != Op::kIndex || node.uses().axes != axis_bit(axis)) return std::nullopt;
            return clamp(node + offset, 0, static_cast<double>(grid.points[axis] - 1));
          });
          rise = max(rise, abs(Value(moved(here) - here)));
        }
      }
      for (const Expr& detuning : detunings_)
        rise = max(rise, abs(Value(grid.locator()(detuning))));
      const Expr is_reached =
          max(less(here, reached_[0]), less(reached_[1], abs_squared(kPsi[a].value())));
      highest = max(highest, select(is_reached, rise, 0));
    }
    walls_.emplace(domain_, KernelSpec{"highest_wall", {}, {max_of(kLargest, highest)}});
  }
  return walls_->run({hamiltonian_.bindings(psi, clock), reached}).results().all(kLargest);
}

StepLimit SplitStepLimit::wrapping(const FieldSet& psi, const Steps& next, double wanted,
                                   double horizon) {
  constexpr ResultName kLocalEnergy{"local_energy"};
  constexpr double kFaintDensity = 1e-6;
  constexpr double kHardestWall = 1e4;  // over the grid's highest kinetic energy
  const double harmless = std::numbers::pi * model_.hbar / wanted;
  const Clock clock = next.clock();
  const bool moves = !time_.is_constant() || hamiltonian_.integrals.varies();
  StepLimit limit;
  if (moves) limit.horizon = std::min(horizon, kLongestHorizon * wanted);
  const double end = std::min(clock.stage_time + limit.horizon, stage_.duration);
  const auto may_wrap = [&](const Expr& potential) {
    const auto range = range_in_box(potential, stage_, clock.stage_time, end);
    return potential.uses().axes != 0 && !(range.upper - range.lower <= harmless);
  };
  const auto may_alias = [&](const Expr& detuning) {
    const auto range = range_in_box(detuning, stage_, clock.stage_time, end);
    return !(std::max(range.upper, -range.lower) <= harmless);
  };
  if (std::ranges::none_of(potentials_, may_wrap) && std::ranges::none_of(detunings_, may_alias))
    return limit;

  const double span = time_.longest_step(
      clock.stage_time, std::min(kUsualHorizon * wanted, stage_.duration - clock.stage_time));
  // `reached_by` gives a member's energy and density for highest_walls().
  const auto highest_ahead = [&](const auto& reached_by) {
    for (Index member = 0; member < domain_.members(); ++member)
      std::tie(reached_.value(member, 0), reached_.value(member, 1)) = reached_by(member);
    const Bindings reached = reached_.bindings();
    double highest = largest_of(highest_walls(psi, clock, reached));
    for (const double ahead : {span / 2, std::max(span, wanted)}) {
      if (time_.is_constant()) break;
      highest = std::max(highest, largest_of(highest_walls(psi, later(clock, ahead), reached)));
    }
    return highest;
  };
  if (moves) limit.horizon = std::max(span, wanted);
  if (moves || !highest_static_wall_)
    highest_static_wall_ =
        highest_ahead([](Index /*member*/) { return std::pair(StepLimit::kNone, 0.0); });
  if (!(*highest_static_wall_ > harmless)) return limit;

  if (!local_energy_) {
    const Values all = loads(kPsi, model_.components());
    const Reductions sums{sum_of(kNorm, total_density(all)), max_of(kLargest, total_density(all)),
                          sum_of(kLocalEnergy, hamiltonian_.local.potential_energy(all))};
    local_energy_.emplace(
        domain_,
        KernelSpec{.name = "potential_energy", .reductions = sums, .cache = &hamiltonian_.cache});
  }
  const Results local = local_energy_->run(hamiltonian_.bindings(psi, clock)).results();
  const ByMember<double> most = strengths(psi, clock);
  const ByMember<Spectrum> modes = spectra(psi, wanted, ByMember<double>(domain_.members()));
  const double wall = highest_ahead([&](Index member) {
    const MemberResults own = local.of(member);
    return std::pair(
        own[kLocalEnergy] / own[kNorm] + most[member] + kKineticSpread * modes[member].kinetic,
        kFaintDensity * own[kLargest]);
  });
  const double hardest = kHardestWall * hamiltonian_.kinetic.highest_energy();
  if (wall > std::max(hardest, harmless) && detunings_.empty()) {
    throw NumericalError(fmt::format(
        "{}: the cloud can reach a wall of height {:.3g} at t = {:g}, which lets it through at any "
        "dt above {:.2g}. This grid cannot tell it from a wall of {:.2g}; lower it to that",
        model_.potential.front().origin, wall * model_.units.energy, clock.time,
        std::numbers::pi * model_.hbar / wall, hardest / 100 * model_.units.energy));
  }
  StepLimit found = StepLimit::of(
      std::numbers::pi * model_.hbar / wall,
      detunings_.empty() ? "wrap the potential's phase, and let the cloud through a wall"
                         : "wrap the phase of a detuning or a wall");
  found.horizon = std::max(span, wanted);
  return found;
}

}  // namespace quench::gpe
