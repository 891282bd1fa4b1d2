#include "solvers/gpe/ground_state.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/envelope.hpp"
#include "solvers/gpe/further_guesses.hpp"
#include "solvers/gpe/initial_guess.hpp"
#include "solvers/gpe/state_symmetry.hpp"
#include "solvers/gpe/symmetry_check.hpp"

namespace quench::gpe {
namespace {

RestartState numbers_of(Symmetry& symmetry, int components) {
  RestartState state{.numbers = {{"has_winding", &symmetry.has_winding}}};
  for (int a = 0; a < components; ++a)
    state.numbers[component_name("winding", a, components)] = &symmetry.winding[a];
  for (int axes = 1; axes < kAxisSets; ++axes)
    state.numbers[fmt::format("odd_under_{}", axes)] = &symmetry.odd[axes];
  return state;
}

void copy_state(Domain& domain, const FieldSet& from, const FieldSet& to) {
  GridKernel copy(domain, KernelSpec{"copy_state", {{kZ, kPsi.value()}}});
  for (std::size_t a = 0; a < from.size(); ++a) copy.run({{kPsi, from[a]}, {kZ, to[a]}});
}

// Whether the cloud is free to move along some axis, so that only the grid's points pin it.
bool is_untrapped(const Model& model, const Grid& grid) {
  AxisSet free = grid.long_axes();
  for (const Formula& formula : model.coefficients()) free &= ~formula.value.uses().axes;
  return free != 0;
}

}  // namespace

// Each component has psi, z and the direction, H psi for a while, and the best of several starts.
Workspace GroundState::workspace(const Stage& stage, const Model& model) {
  const FieldCount psi{.complex = model.components()};
  const FieldCount lasting = (most_starts(model.as_seen_by(stage)) > 1 ? 4 : 3) * psi;
  return {.peak = lasting + psi + FieldCount{.complex = model.dipolar_work_fields()},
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

GroundState::GroundState(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
                         const StartPoint& start)
    : GpeStepper(domain, stage, model, std::move(psi), start.step),
      symmetry_(symmetry_at(start)),
      descent_(domain, hamiltonian_, symmetry_, psi_),
      normalizer_(domain) {
  diagnostics_.emplace(domain, hamiltonian_, spectral_kinetic(domain, hamiltonian_));
  if (is_convex(model_) && symmetry_.is_empty()) {
    node_test_.emplace(domain, hamiltonian_);
  } else {
    saddle_test();
  }
  hamiltonian_.fill(domain);

  if (start.saved != nullptr) {
    if (start.saved->numbers.contains("best_energy"))
      best_psi_ = domain.make_fields(model.components(), kComplex);
    restore(domain, *start.saved, restart_state());
  } else if (symmetry_.is_empty()) {
    descent_.begin(step_);
  } else {
    begin_descent();
  }
  decide();
}

Symmetry GroundState::symmetry_at(const StartPoint& start) {
  if (start.saved != nullptr && start.saved->numbers.contains("has_winding")) {
    Symmetry saved;
    restore(domain_, *start.saved, numbers_of(saved, model_.components()));
    return saved;
  }
  // A checkpoint that names no symmetry still has that of its start.
  if (start.saved != nullptr) restore(domain_, *start.saved, restart_state_of("psi", psi_));
  return choose_symmetry(domain_, model_, psi_, notices_);
}

// A convex energy seldom needs the test, so its kernels are then compiled only on demand.
SaddleTest& GroundState::saddle_test() {
  if (saddle_test_) return *saddle_test_;
  return saddle_test_.emplace(domain_, hamiltonian_, symmetry_, psi_, descent_, test_progress_);
}

RestartState GroundState::restart_state() {
  RestartState search{.numbers = {{"phase", &phase_},
                                  {"start", &start_},
                                  {"starts", &starts_},
                                  {"saddles", &saddles_},
                                  {"is_promising", &is_promising_},
                                  {"outcome", &result_.outcome},
                                  {"energy", &result_.energy}}};
  search.add(numbers_of(symmetry_, model_.components()));
  search.add(test_progress_.restart_state(model_.components())).made_optional();
  if (!best_psi_.empty()) {
    search.add(restart_state_of("best_psi", pointers(best_psi_)));
    search.add({.numbers = {{"best_outcome", &best_.outcome},
                            {"best_energy", &best_.energy},
                            {"best_start", &best_start_},
                            {"first_iterations", &first_iterations_}}});
  }
  return search.add(restart_state_of("psi", psi_)).add(descent_.restart_state());
}

// The least difference of energies that is neither rounding nor a lack of convergence. A state must
// gain this much to replace another, so that every device and rank count picks the same.
double GroundState::least_gain() const {
  const double share =
      std::max({1e-10, 4 * epsilon(domain_.precision()), 10 * solve_.tolerance * solve_.tolerance});
  return share * descent_.alpha() * model_.norms.total;
}

bool GroundState::beats_best() const {
  return std::pair(result_.outcome, result_.energy + least_gain()) <
         std::pair(best_.outcome, best_.energy);
}

DiagnosticsRow GroundState::measure_result() {
  DiagnosticsRow row = diagnostics_->measure({psi_}, {});
  result_ = {diagnostics_->reaches_open_face() ? kReachesFace : kConverged, row.at("energy")};
  if (!has_converged()) result_.outcome = kUnconverged;
  if (has_collapsed(row)) result_.outcome = kCollapsed;
  return row;
}

void GroundState::begin_descent() {
  impose_symmetry(domain_, symmetry_, psi_);
  normalizer_.meet(model_.norms, psi_);
  descent_.begin(step_);
  phase_ = kDescending;
}

void GroundState::advance(Index steps) {
  for (; steps > 0 && !finished(); --steps) {
    // Output may have transposed psi, and its layout decides the order of sums.
    for (Field* field : psi_) domain_.ensure_layout(*field, Layout::kPrimary);
    if (phase_ == kDescending) {
      descent_.iterate(step_++);
    } else {
      const SaddleTest::Verdict verdict = saddle_test().iterate();
      ++step_;
      if (verdict == SaddleTest::Verdict::kMinimum) end_start();
      if (verdict == SaddleTest::Verdict::kSaddle) {
        ++saddles_;
        normalizer_.meet(model_.norms, psi_);
        descent_.begin(step_);
        phase_ = kDescending;
      }
    }
    decide();
  }
}

// Ends what has come to its end, until an iteration is due or the stage is over.
void GroundState::decide() {
  while (phase_ == kDescending) {
    if (has_converged() || descent_.has_stalled(step_)) {
      end_descent();
    } else if (is_hopeless()) {
      end_start();
    } else {
      break;
    }
  }
  if (phase_ != kDescending || step_ < solve_.max_iterations || best_psi_.empty()) return;
  take_best();
  phase_ = kCutShort;
}

// A later start is given up if it is still above the best when it has all but converged, or when it
// has taken far longer than the first.
bool GroundState::is_hopeless() {
  constexpr double kNearlyConverged = 1e-6;
  constexpr Index kLeastAllowed = 1000;
  if (is_promising_ || (descent_.residual() > kNearlyConverged &&
                        descent_.iterations(step_) < kLeastAllowed + 2 * first_iterations_))
    return false;
  measure_result();
  is_promising_ = best_.outcome != kConverged || result_.energy + least_gain() < best_.energy;
  return !is_promising_;
}

void GroundState::end_descent() {
  constexpr int kMostSaddles = 100;
  const bool is_proved = node_test_ && has_converged() &&
                         node_test_->is_nodeless(psi_, descent_.mu(), descent_.residual());
  if (is_proved && saddles_ == 0 && most_starts(model_) == 1) {
    phase_ = kDone;
    return;
  }
  const double saddle_energy = result_.energy;
  const DiagnosticsRow row = measure_result();
  // A descent that ends at the energy of its saddle has only followed a flat direction.
  const bool has_moved = saddles_ == 0 || std::fabs(result_.energy - saddle_energy) > least_gain();
  if (saddles_ > 0 && has_moved) {
    notices_.push_back(fmt::format("Left a saddle of energy {:.10g} for a state of energy {:.10g}",
                                   saddle_energy, result_.energy));
  }
  if (is_proved || !has_moved || result_.outcome >= kUnconverged || !beats_best() ||
      saddles_ == kMostSaddles) {
    end_start();
    return;
  }
  // A free phase, translation or rotation has a curvature of the size of the state's errors.
  const double pinning = is_untrapped(model_, domain_.grid()) ? row.at("spectral_tail") : 0;
  const double error =
      std::max({1e-7, descent_.residual(), 10 * epsilon(domain_.precision()), pinning});
  saddle_test().begin(10 * error, point_math::scramble(model_.noise_key + saddles_));
  phase_ = kTesting;
}

void GroundState::end_start() {
  if (start_ == 0) {
    // A collapse means that the deck needs a change, which a higher minimum must not hide.
    starts_ = result_.outcome == kCollapsed ? 1 : chosen_starts(domain_, model_, psi_);
    first_iterations_ = step_;
  }
  phase_ = kDone;
  if (starts_ == 1) return;
  const char* remark = result_.outcome == kCollapsed ? ", but collapsed to the grid's scale" : "";
  if (result_.outcome == kUnconverged) remark = ", where it was given up";
  notices_.push_back(
      fmt::format("Start {} of {}: energy {:.10g}{}", start_ + 1, starts_, result_.energy, remark));
  if (beats_best()) {
    if (best_psi_.empty()) best_psi_ = domain_.make_fields(model_.components(), kComplex);
    copy_state(domain_, psi_, pointers(best_psi_));
    best_ = result_;
    best_start_ = start_;
  }
  if (++start_ == starts_) {
    take_best();
    return;
  }
  const int guess = model_.search.begins_with_guess ? start_ : start_ - 1;
  if (guess == 0) {
    make_initial_guess(domain_, hamiltonian_, *diagnostics_, psi_);
  } else {
    make_further_guess(domain_, hamiltonian_, *diagnostics_, guess, symmetry_.has_winding,
                       pointers(best_psi_), psi_);
  }
  saddles_ = 0;
  is_promising_ = false;
  begin_descent();
}

void GroundState::take_best() {
  notices_.push_back(fmt::format("Keeping start {}", best_start_ + 1));
  copy_state(domain_, pointers(best_psi_), psi_);
  descent_.begin(step_);
}

bool GroundState::finished() const { return phase_ >= kDone || step_ >= solve_.max_iterations; }

DiagnosticsRow GroundState::diagnose(State state) {
  DiagnosticsRow row = GpeStepper::diagnose(std::move(state));
  row[kResidualColumn] = descent_.residual();
  return row;
}

std::vector<Warning> GroundState::warnings() const {
  constexpr double kNoticeableForce = 1e-3;
  std::vector<Warning> found = GpeStepper::warnings();
  if (!finished() || !has_converged()) return found;
  if (phase_ != kDone) {
    found.push_back({stage_.origin + " max_iterations",
                     fmt::format("{}: max_iterations ended the search early, so the state is "
                                 "stationary but may not be the lowest; raise it",
                                 stage_.origin)});
  }
  if (descent_.held_back() > std::max(kNoticeableForce, solve_.tolerance)) {
    found.push_back({stage_.origin + " winding",
                     fmt::format("{}: without its winding held, the state would have a residual of "
                                 "about {:.1g}. The cloud is not round, or it feels the box or the "
                                 "grid; use a larger box or more points",
                                 stage_.origin, descent_.held_back())});
  }
  return found;
}

void GroundState::conclude(const DiagnosticsRow& last) const {
  if (has_collapsed(last)) {
    throw NumericalError(fmt::format(
        "the condensate collapsed to the scale of the grid (spectral_tail = {:.2g}). Either the "
        "attraction is too strong for a ground state to exist, or the grid needs more points",
        last.at("spectral_tail")));
  }
  if (has_converged()) return;
  throw NumericalError(fmt::format(
      "the ground state did not converge: after {} iterations the residual is {:.2g}, above the "
      "tolerance {:g}. {}",
      step_, descent_.residual(), solve_.tolerance,
      phase_ == kDone ? "It has stopped falling; loosen the tolerance"
                      : "Raise max_iterations, or loosen the tolerance"));
}

}  // namespace quench::gpe
