// A checkpoint holds only psi, so a resumed stage begins again.
#include "solvers/gpe/modes/modes_stage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/core/stepper.hpp"
#include "solvers/gpe/modes/bogoliubov_solver.hpp"
#include "solvers/gpe/modes/mode_checks.hpp"
#include "solvers/problem/modes.hpp"

namespace quench::gpe {
namespace {

// NOLINTNEXTLINE(misc-multiple-inheritance): ModeFinder is only an interface
class ModesStage final : public GpeStepper, public ModeFinder {
 public:
  ModesStage(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
             const StartPoint& start, FieldCount reserved, Failure failure)
      : GpeStepper(domain, stage, model, std::move(psi), start.step),
        solver_(domain, stage, hamiltonian_, reserved) {
    diagnostics_.emplace(domain, hamiltonian_, spectral_kinetic(domain, hamiltonian_));
    hamiltonian_.fill(domain);
    if (start.saved != nullptr) restore(domain, *start.saved, restart_state());
    solver_.begin(psi_, diagnostics_->measure({psi_}, {}), failure);
    if (step_ >= solve_.max_iterations) finish();
  }

  [[nodiscard]] bool finished() const override { return is_finished_; }
  RestartState restart_state() override { return restart_state_of("psi", psi_); }

  void advance(Index steps) override {
    for (; steps > 0 && !is_finished_; --steps) {
      ++step_;
      solver_.iterate();
      if (step_ >= solve_.max_iterations || solver_.has_converged() || solver_.has_stalled())
        finish();
    }
  }

  ByMember<DiagnosticsRow> diagnose_members(State state) override {
    DiagnosticsRow row = only(GpeStepper::diagnose_members(std::move(state)));
    row[kResidualColumn] = solver_.residual();
    for (const Mode& mode : modes_) row[frequency_column(mode.number)] = mode.frequency;
    if (fastest_growth_) row[kGrowthColumn] = *fastest_growth_;
    return {row};
  }

  ByMember<std::vector<Finding>> inspect_members(std::span<Numbers> memories) override {
    std::vector<Finding> findings = only(GpeStepper::inspect_members(memories));
    std::ranges::move(
        inspect_modes(domain_, stage_, hamiltonian_, psi_, modes_, solver_.unit_of_energy()),
        std::back_inserter(findings));
    return {findings};
  }

  void conclude(const DiagnosticsRow& /*last*/) const override {
    if (std::ssize(modes_) == solve_.modes) return;
    if (solver_.has_converged()) {
      throw NumericalError(fmt::format("{}: on this grid the state has only {} modes",
                                       solve_.modes_origin, modes_.size()));
    }
    const char* const on_stall =
        domain_.precision() == Precision::kDouble
            ? "It has stopped falling; loosen the tolerance, or change count"
            : "It has stopped falling; use double precision";
    throw NumericalError(fmt::format(
        "{}: only {} of the {} modes converged: after {} iterations the residual is {:.2g}, above "
        "the tolerance {:g}. {}",
        stage_.origin, modes_.size(), solve_.modes, step_, solver_.residual(), solve_.tolerance,
        step_ >= solve_.max_iterations ? "Raise max_iterations, or loosen the tolerance"
                                       : on_stall));
  }

  [[nodiscard]] std::vector<std::string> mode_datasets() const override {
    std::vector<std::string> names;
    for (const char* amplitude : {"u", "v"}) {
      for (int a = 0; a < hamiltonian_.components(); ++a)
        names.push_back(component_name(amplitude, a, hamiltonian_.components()));
    }
    return names;
  }
  [[nodiscard]] std::vector<Mode> modes() const override { return modes_; }

 private:
  void finish() {
    const Model& model = hamiltonian_.model;
    const double per_time = solver_.unit_of_energy() / model.hbar;
    is_finished_ = true;
    double fastest = solver_.fastest_growth() * per_time;
    amplitudes_ = solver_.finish();
    for (Index number = 0; Amplitudes & found : amplitudes_) {
      ++number;
      if (!solver_.has_converged() && found.residual > solve_.tolerance) continue;
      const Complex w = found.energy * per_time;
      Mode& mode = modes_.emplace_back(Mode{number, w.real(), w.imag(), found.residual});
      if (stage_.grid.dimensions > 1)
        mode.angular_momentum = model.hbar * model.units.energy * found.winding;
      fastest = std::max(fastest, mode.growth);
      mode.fields = pointers(found.u);
      std::ranges::copy(pointers(found.v), std::back_inserter(mode.fields));
    }
    if (std::ssize(modes_) < solve_.modes) return;
    if (!solver_.has_converged() || solver_.misses_anomalous_modes()) {
      notices_.emplace_back(
          "Modes beyond those found are negative or grow too, so growth_max is not known, and is "
          "left empty");
      return;
    }
    fastest_growth_ = fastest;
    if (fastest == 0) return;
    notices_.push_back(
        fmt::format("The state is unstable: its fastest mode grows at the rate {:.4g}", fastest));
  }

  const Stationary& solve_ = stage_.stationary();
  BogoliubovSolver solver_;
  bool is_finished_ = false;
  std::vector<Amplitudes> amplitudes_;
  std::vector<Mode> modes_;               // those that have converged
  std::optional<double> fastest_growth_;  // of all the state's modes, if that is known
};

}  // namespace

void require_modes(const Stage& stage, const Model& model) {
  std::vector<Formula> dissipation = model.loss;
  dissipation.push_back(model.damping);
  for (const Formula& term : dissipation) {
    if (frozen(real(term), stage.clock_at(0)).is(0)) continue;
    throw InputError(fmt::format(
        "{}: {} finds modes, which needs an equation that keeps the norm and the energy. Multiply "
        "this term by a parameter which that stage sets to 0",
        term.origin, stage.origin));
  }
  const Stationary& solve = stage.stationary();
  const Index most = stage.grid.whole().points() * model.components() - 1;
  if (solve.modes > most) {
    throw InputError(fmt::format("{}: on a grid of {} points there are at most {} modes, not {}",
                                 solve.modes_origin, stage.grid.describe_shape(), most,
                                 solve.modes));
  }
}

// Outputs find the search's work vectors free.
Workspace modes_workspace(const Stage& stage, const Model& model) {
  const FieldCount psi{.complex = model.components()};
  const FieldCount own{.complex = Hessian::own_fields(stage, model)};
  const int vectors = 1 + static_cast<int>(BogoliubovSolver::vectors_for(stage, model));
  return {.peak = vectors * psi + own,
          .with_state = (vectors - BlockAlgebra::kWorkVectors) * psi + own,
          .restart = psi};
}

std::unique_ptr<Stepper> make_modes_stage(Domain& domain, const Stage& stage, const Model& model,
                                          FieldSet psi, const StartPoint& start,
                                          FieldCount reserved, Failure failure) {
  return std::make_unique<ModesStage>(domain, stage, model, std::move(psi), start, reserved,
                                      failure);
}

}  // namespace quench::gpe
