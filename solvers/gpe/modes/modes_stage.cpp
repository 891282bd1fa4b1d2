// The stage first finds the soft directions, and then the modes. A checkpoint holds only psi, so a
// resumed stage begins again.
#include "solvers/gpe/modes/modes_stage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/fields/room.hpp"
#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/core/stepper.hpp"
#include "solvers/gpe/modes/amplitudes.hpp"
#include "solvers/gpe/modes/mode_checks.hpp"
#include "solvers/gpe/modes/soft_directions.hpp"
#include "solvers/problem/modes.hpp"

namespace quench::gpe {
namespace {

constexpr Index kMostSoftDirections = 400;
constexpr Index kMostUnaskedModes = 64;  // that a search for instabilities goes on to

// A minimum's soft directions are those of its symmetries, which are locked twice over.
Index vectors_for(const Stage& stage, const Model& model) {
  const Index flat = Generators::most_symmetries(model.components()) + model.components();
  return 2 * flat + Lobpcg::vectors_needed(ModeSearch::block_for(stage.stationary().modes));
}

// NOLINTNEXTLINE(misc-multiple-inheritance): ModeFinder is only an interface
class ModesStage final : public GpeStepper, public ModeFinder {
 public:
  ModesStage(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
             const StartPoint& start, FieldCount reserved, Failure failure)
      : GpeStepper(domain, stage, model, std::move(psi), start.step),
        reserved_(reserved),
        room_(vectors_for(stage, model)) {
    diagnostics_.emplace(domain, hamiltonian_, spectral_kinetic(domain, hamiltonian_));
    hamiltonian_.fill(domain);
    if (start.saved != nullptr) restore(domain, *start.saved, restart_state());
    const DiagnosticsRow row = diagnostics_->measure({psi_}, {});
    const double lowest = hamiltonian_.kinetic.lowest_energy();
    const double unit = inner_energy(row) / row.at("norm") + lowest;
    const double residual = hessian_.linearise(unit);
    require_stationary(residual, failure);

    // A curvature that a symmetry of the spin makes 0 is blurred by the state's residual, and any
    // by rounding. But the phonons of a long box must count.
    const double rounding = epsilon(domain.precision());
    const double blur = std::max({1e-11, 20 * rounding, psi_.size() > 1 ? 10 * residual : 0});
    flat_ = std::min(blur, 0.1 * lowest / unit);
    // A grid that barely resolves a soliton pins it to its points.
    pinning_ = std::max({10 * blur, 100 * residual, std::min(2e3 * row.at("spectral_tail"), 0.03)});
    soft_.emplace(lobpcg_, flat_,
                  10 * rounding * (1 + hamiltonian_.kinetic.highest_energy() / unit));
    if (step_ >= solve_.max_iterations) finish();
  }

  [[nodiscard]] bool finished() const override { return is_finished_; }
  RestartState restart_state() override { return restart_state_of("psi", psi_); }

  void advance(Index steps) override {
    for (; steps > 0 && !is_finished_; --steps) {
      ++step_;
      if (search_) {
        seek_modes();
      } else {
        seek_soft_directions();
      }
      if (step_ >= solve_.max_iterations ||
          (search_ && (search_->has_converged() || search_->has_stalled())))
        finish();
    }
  }

  ByMember<DiagnosticsRow> diagnose_members(State state) override {
    DiagnosticsRow row = only(GpeStepper::diagnose_members(std::move(state)));
    row[kResidualColumn] = search_ ? search_->residual() : 1;
    for (const Mode& mode : modes_) row[frequency_column(mode.number)] = mode.frequency;
    if (std::ssize(modes_) == solve_.modes) row[kGrowthColumn] = fastest_growth_;
    return {row};
  }

  ByMember<std::vector<Finding>> inspect_members(std::span<Numbers> memories) override {
    std::vector<Finding> findings = only(GpeStepper::inspect_members(memories));
    std::ranges::move(inspect_modes(domain_, stage_, hamiltonian_, modes_, hessian_.unit()),
                      std::back_inserter(findings));
    return {findings};
  }

  void conclude(const DiagnosticsRow& /*last*/) const override {
    if (std::ssize(modes_) == solve_.modes) return;
    if (search_ && search_->has_converged()) {
      throw NumericalError(fmt::format("{}: on this grid the state has only {} modes",
                                       solve_.modes_origin, modes_.size()));
    }
    throw NumericalError(fmt::format(
        "{}: only {} of the {} modes converged: after {} iterations the residual is {:.2g}, above "
        "the tolerance {:g}. {}",
        stage_.origin, modes_.size(), solve_.modes, step_, search_ ? search_->residual() : 1,
        solve_.tolerance,
        step_ >= solve_.max_iterations ? "Raise max_iterations, or loosen the tolerance"
        : domain_.precision() == Precision::kDouble
            ? "It has stopped falling; loosen the tolerance"
            : "It has stopped falling; loosen the tolerance, or use double precision"));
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
  void require_stationary(double residual, Failure failure) const {
    const double most = std::max(1e-4, solve_.tolerance);
    if (residual <= most) return;
    throw SharedError(
        failure,
        fmt::format("{}: kind = \"modes\" needs a stationary state, but this one has a residual of "
                    "{:.2g}, above {:g}. Put a stage of kind \"ground_state\" before it, with the "
                    "same terms and a tight tolerance, and a symmetry for an excited state",
                    stage_.origin, residual, most));
  }

  [[nodiscard]] bool has_room(Index more_vectors) const {
    return has_room_for(domain_,
                        more_vectors * hamiltonian_.components() * domain_.field_bytes(kComplex));
  }

  // Grows the domain's pool, if the state needs more vectors than a minimum would.
  void reserve(Index vectors) {
    if (vectors <= room_) return;
    if (!has_room(vectors - room_)) {
      throw NumericalError(fmt::format(
          "{}: the modes do not fit in memory, because the state is far from a minimum: each "
          "direction in which its energy falls takes more fields. Ask for fewer modes, or use a "
          "smaller box or more ranks",
          solve_.modes_origin));
    }
    reserved_.complex += static_cast<int>(vectors - room_) * hamiltonian_.components();
    room_ = vectors;
    domain_.reserve_fields(reserved_);
  }

  void seek_soft_directions() {
    const bool is_done = soft_->iterate();
    if (std::ssize(soft_->curvatures()) > kMostSoftDirections) {
      throw NumericalError(fmt::format(
          "{}: the state is too far from a minimum for kind = \"modes\": its energy falls in more "
          "than {} directions. Use a smaller box",
          stage_.origin, kMostSoftDirections));
    }
    if (is_done) begin_search();
  }

  void begin_search() {
    const std::span<const double> curvatures = soft_->curvatures();
    std::vector<Vector> locked = lobpcg_.take_ritz_vectors(std::ssize(curvatures));
    std::vector<Index> flat;
    for (Index i = 0; i < std::ssize(curvatures); ++i) {
      if (curvatures[i] > -flat_) flat.push_back(i);
    }
    reserve(std::ssize(locked) + Generators::most_symmetries(hamiltonian_.components()) +
            BlockAlgebra::kWorkVectors);
    for (Vector& change : generators_.symmetries(hessian_, pinning_)) {
      flat.push_back(std::ssize(locked));
      locked.push_back(std::move(change));
    }
    lobpcg_.lock(std::move(locked));
    search_.emplace(lobpcg_, ModeSearch::Settings{.count = solve_.modes,
                                                  .tolerance = solve_.tolerance,
                                                  .shift = soft_->shift(),
                                                  .scale = std::sqrt(soft_->next_curvature()),
                                                  .flat = flat});
  }

  // An instability matters even if its mode lies beyond those that the deck asks for.
  void seek_modes() {
    search_->iterate();
    if (!search_->has_converged()) return;
    fastest_growth_ = search_->fastest_growth() * hessian_.unit() / hamiltonian_.model.hbar;
    const Index needed = search_->up_to_last_anomalous();
    if (needed <= search_->count()) return;
    const Index count = std::min(kMostUnaskedModes, std::max(needed, 3 * search_->count() / 2));
    if (needed <= count && has_room(Lobpcg::vectors_needed(ModeSearch::block_for(count)))) {
      search_->widen(count);
      return;
    }
    notices_.push_back(fmt::format(
        "Modes beyond the first {} are negative or grow too, so growth_max may be too low",
        search_->count()));
  }

  void finish() {
    is_finished_ = true;
    if (!search_) return;
    notices_.push_back(
        fmt::format("Modes of zero frequency that are left out: {}", search_->zero_modes()));
    amplitudes_ = amplitudes_of(*search_, solve_.modes, lobpcg_, generators_, psi_);
    const double hbar = hamiltonian_.model.hbar;
    for (Index number = 0; Amplitudes & found : amplitudes_) {
      ++number;
      if (!search_->has_converged() && found.residual > solve_.tolerance) continue;
      const Complex w = found.energy * (hessian_.unit() / hbar);
      Mode& mode = modes_.emplace_back(Mode{number, w.real() + 0.0, w.imag(), found.residual});
      if (stage_.grid.dimensions > 1)
        mode.angular_momentum = hbar * hamiltonian_.model.units.energy * found.winding;
      fastest_growth_ = std::max(fastest_growth_, mode.growth);
      mode.fields = pointers(found.u);
      std::ranges::copy(pointers(found.v), std::back_inserter(mode.fields));
    }
  }

  const Stationary& solve_ = stage_.stationary();
  FieldCount reserved_;
  Index room_;  // in vectors
  BlockAlgebra algebra_{domain_, hamiltonian_.components()};
  Hessian hessian_{algebra_, hamiltonian_, psi_};
  Generators generators_{algebra_, hamiltonian_, psi_};
  Lobpcg lobpcg_{algebra_, hessian_, [this](Index vectors) { reserve(vectors); }};

  // The curvatures that count as none: along any direction, and along a motion of the whole state.
  double flat_ = 0;
  double pinning_ = 0;

  std::optional<SoftDirections> soft_;
  std::optional<ModeSearch> search_;
  bool is_finished_ = false;
  std::vector<Amplitudes> amplitudes_;
  std::vector<Mode> modes_;  // those that have converged
  double fastest_growth_ = 0;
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
  const int vectors = 1 + static_cast<int>(vectors_for(stage, model));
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
