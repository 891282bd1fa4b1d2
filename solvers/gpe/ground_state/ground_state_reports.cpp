// What a ground state's stage tells others: its needs and faults before it runs, and its outcome.
#include <fmt/ranges.h>

#include <algorithm>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/ground_state/envelope.hpp"
#include "solvers/gpe/ground_state/further_guesses.hpp"
#include "solvers/gpe/ground_state/ground_state.hpp"
#include "solvers/gpe/ground_state/symmetry_check.hpp"

namespace quench::gpe {

// Each component has psi, z and the direction, H psi for a while, and the best of several starts.
Workspace GroundState::workspace(const Stage& stage, const Model& model) {
  const FieldCount psi{.complex = model.components()};
  const FieldCount lasting = (most_starts(model.as_seen_by(stage)) > 1 ? 4 : 3) * psi;
  return {.peak = lasting + psi + FieldCount{.complex = LongRange::work_fields(stage, model)},
          .with_state = lasting,
          .restart = lasting};
}

std::vector<std::string> GroundState::describe(const Model& model) {
  const Search& search = model.search;
  std::vector<std::string> lines;
  if (!search.symmetry.is_empty())
    lines.push_back("Holding " + search.symmetry.describe(model.components()));
  if (!search.ignored_keys.empty())
    lines.push_back(fmt::format("A ground state ignores {}", fmt::join(search.ignored_keys, ", ")));
  return lines;
}

void GroundState::check(const Stage& stage, const Model& model, Domain& domain,
                        const Block& sample) {
  const Search& search = model.search;
  if (const auto cause =
          find_broken_symmetry(domain, model.as_seen_by(stage), search.symmetry, sample)) {
    throw InputError(fmt::format("{}: {} cannot be held, because {}", search.symmetry_origin,
                                 search.symmetry.describe(model.components()), *cause));
  }
}

ByMember<DiagnosticsRow> GroundState::diagnose_members(State state) {
  DiagnosticsRow row = only(GpeStepper::diagnose_members(std::move(state)));
  row[kResidualColumn] = descent_.residual();
  return {row};
}

void GroundState::require_minimum() const {
  constexpr double kMostForce = 1e-2;
  if (phase_ != kDone) {
    throw NumericalError(fmt::format(
        "{}: max_iterations ended the search early, so the state is stationary but may be a saddle "
        "or not the lowest. Raise max_iterations",
        stage_.origin));
  }
  if (descent_.held_back() <= std::max(kMostForce, solve_.tolerance)) return;
  throw NumericalError(fmt::format(
      "{}: without its winding held, the state would have a residual of about {:.1g}. The cloud is "
      "not round, or it feels the box or the grid. Use a larger box or more points, or set "
      "symmetry = \"none\"",
      stage_.origin, descent_.held_back()));
}

void GroundState::conclude(const DiagnosticsRow& last) const {
  if (has_collapsed(last)) {
    throw NumericalError(fmt::format(
        "the condensate collapsed to the scale of the grid (spectral_tail = {:.2g}). Either the "
        "attraction is too strong for a ground state to exist, or the grid needs more points",
        last.at("spectral_tail")));
  }
  if (has_converged()) {
    require_minimum();
    return;
  }
  throw NumericalError(fmt::format(
      "the ground state did not converge: after {} iterations the residual is {:.2g}, above the "
      "tolerance {:g}. {}",
      step_, descent_.residual(), solve_.tolerance,
      phase_ == kDone ? "It has stopped falling; loosen the tolerance"
                      : "Raise max_iterations, or loosen the tolerance"));
}

}  // namespace quench::gpe
