#include "solvers/gpe/ground_state/ground_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/gpe/ground_state/envelope.hpp"
#include "solvers/gpe/ground_state/further_guesses.hpp"
#include "solvers/gpe/ground_state/initial_guess.hpp"
#include "solvers/gpe/ground_state/state_symmetry.hpp"

namespace quench::gpe {
namespace {

constexpr double kNearlyConverged = 1e-6;  // a residual at which the energy has all but settled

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

}  // namespace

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
    impose_symmetry(domain, symmetry_, psi_);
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
  return choose_symmetry(domain_, stage_.boundaries, model_, psi_, notices_);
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

void GroundState::measure_result() {
  const DiagnosticsRow row = diagnostics_->measure({psi_}, {});
  result_ = {diagnostics_->reaches_open_face() ? kReachesFace : kConverged, row.at("energy")};
  if (!has_converged()) result_.outcome = kUnconverged;
  if (has_collapsed(row)) result_.outcome = kCollapsed;
}

void GroundState::begin_descent() {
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
        begin_descent();
      }
    }
    decide();
  }
}

// Ends each descent or start that has converged, stalled or become hopeless, until an iteration is
// due or the stage is over.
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
  constexpr Index kLeastAllowed = 1000;
  if (is_promising_ || (descent_.residual() > kNearlyConverged &&
                        descent_.iterations(step_) < kLeastAllowed + 2 * first_iterations_))
    return false;
  measure_result();
  is_promising_ = best_.outcome != kConverged || result_.energy + least_gain() < best_.energy;
  return !is_promising_;
}

// Whether the saddle test can be skipped. A guess's vortices lie at irregular places, so it is
// displaced along every soft mode. A long descent from there has already done what the test would
// do, which would take about as long again.
bool GroundState::has_tested_itself() const {
  constexpr Index kLongDescent = 1000;
  return (model_.search.begins_with_guess || start_ > 0) && !model_.rotation.value.is(0) &&
         symmetry_.is_empty() && descent_.iterations(step_) >= kLongDescent;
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
  measure_result();
  // A descent that ends at the energy of its saddle has only followed a flat direction.
  const bool has_moved = saddles_ == 0 || std::fabs(result_.energy - saddle_energy) > least_gain();
  if (saddles_ > 0 && has_moved) {
    const double unit = model_.units.total_energy();
    notices_.push_back(fmt::format("Left a saddle of energy {:.10g} for a state of energy {:.10g}",
                                   saddle_energy * unit, result_.energy * unit));
  }
  if (is_proved || has_tested_itself() || !has_moved || result_.outcome >= kUnconverged ||
      !beats_best() || saddles_ == kMostSaddles) {
    end_start();
    return;
  }
  saddle_test().begin(point_math::scramble(model_.noise_key.word() + saddles_));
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
  if (result_.outcome == kReachesFace) remark = ", but reaches the edge of the isolated box";
  if (result_.outcome == kUnconverged && descent_.residual() > kNearlyConverged)
    remark = ", where it was given up";
  if (result_.outcome == kUnconverged && descent_.has_stalled(step_)) remark = ", but stalled";
  notices_.push_back(fmt::format("Start {} of {}: energy {:.10g}{}", start_ + 1, starts_,
                                 result_.energy * model_.units.total_energy(), remark));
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
  impose_symmetry(domain_, symmetry_, psi_);
  begin_descent();
}

void GroundState::take_best() {
  notices_.push_back(fmt::format("Keeping start {}", best_start_ + 1));
  copy_state(domain_, pointers(best_psi_), psi_);
  descent_.begin(step_);
}

bool GroundState::finished() const { return phase_ >= kDone || step_ >= solve_.max_iterations; }

}  // namespace quench::gpe
