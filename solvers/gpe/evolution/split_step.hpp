// Strang splitting, with the kinetic factor as a product over axes, K = Kx Ky Kz. Steps take the
// axes in alternating order, so that the sweep at each reversal also holds the local factor N:
//
//   [N/2 Kx] [Ky] [Kz N Kz] [Ky] [Kx N Kx] [Ky] ... [Kz N/2]
//
// A step thus takes two sweeps in 3D, one in 2D, and one transpose over slabs. Where
// [Ky] [Kx N Kx] [Ky] are fused by planes, a 3D step makes only one trip to memory.
// Between steps psi stays "open": it stops just before a reversal, short of its last Kz and N/2.
// Output "closes" it, by applying those to a copy.
//
// The local split step differs only in its symbols for k and k^2, with which K has a short reach.
// On padded slabs, [Kz N Kz] then needs only halos, once in two steps.
//
// A step of fourth order is several such substeps of different lengths.
//
// In 1D a step is one sweep. If it does not follow the time, one launch takes many steps.
#pragma once

#include "solvers/exec/pipeline_cycle.hpp"
#include "solvers/gpe/core/norms.hpp"
#include "solvers/gpe/evolution/aliasing.hpp"
#include "solvers/gpe/evolution/evolution.hpp"
#include "solvers/gpe/evolution/kinetic_propagator.hpp"
#include "solvers/gpe/evolution/local_propagator.hpp"
#include "solvers/gpe/evolution/norm_controller.hpp"
#include "solvers/gpe/evolution/split_step_limit.hpp"

namespace quench::gpe {

// NOLINTNEXTLINE(misc-multiple-inheritance): TimeIntegrator has defaults, but no state.
class SplitStep final : public Evolution, private TimeIntegrator {
 public:
  static Workspace workspace(const Stage& stage, const Model& model);

  // The length of each substep, in steps.
  static std::vector<double> substep_shares(const Stage& stage, const Model& model);

  // K, by the share of a substep. Planning adds their factors to the Hamiltonian's cache.
  using KineticPropagators = std::map<double, KineticPropagator>;
  static KineticPropagators plan(Hamiltonian& hamiltonian, const Stage& stage);

  // With a cutoff, the constructor projects a state that begins the stage.
  SplitStep(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
            const StartPoint& start);

  State state() override;
  RestartState restart_state() override;

 private:
  // Where a closing substep leaves psi. The open state is kPsi.
  static constexpr ArrayArg kClosed = ArrayArg::field("closed_psi", kComplex);

  // A continuation is the opening of a stage that has been made longer.
  enum class SubstepKind : std::uint8_t { kOpening, kContinuation, kMiddle, kClosing };

  [[nodiscard]] int order() const override {
    return hamiltonian_.model.method == Method::kSplitStep4 ? 4 : 2;
  }
  [[nodiscard]] const FieldSet& state_fields() const override { return psi_; }
  void take(const Steps& steps, Index count) override;
  void close(const Steps& next) override;
  [[nodiscard]] bool closing_leaves_trace() const override {
    return merges_halves() && !local_propagator_.is_pure_phase();
  }
  StepLimit limit(const Steps& next, double wanted) override;
  [[nodiscard]] bool needs_error_estimate(const Steps& next) const override;
  // An estimate costs about two adaptive steps, since it must close psi.
  [[nodiscard]] Index most_unestimated_steps() const override { return 15; }

  // With a cutoff, the open psi is still transformed along an axis.
  State state_at_points() override { return hamiltonian_.model.cutoff ? state() : State{psi_}; }
  ByMember<SpectralTail> spectral_tails(std::span<Numbers> /*memories*/) override {
    return diagnostics_.value().tails();
  }
  ByMember<bool> are_unstable() override {
    return limit_.can_resonate(state_at_points().fields, control_->next());
  }

  // Makes the middle and the closing pipelines, for one period of the substeps and the axes' order.
  void prepare_period(bool alternates);
  // A pipeline that carries the open psi into that substep.
  [[nodiscard]] SpectralPipeline pipeline_for(Index substep, SubstepKind kind) const;
  // The pipeline from the last sweep of the substep before `substep` up to, but without, the last
  // sweep of `substep`. An opening has no substep before it, and a closing has none after it.
  [[nodiscard]] SpectralPipeline prepare(Index substep, SubstepKind kind) const;
  // Appends the steps of prepare()'s pipeline to one that carries psi.
  void append_substep(SpectralPipeline& pipeline, Index substep, SubstepKind kind) const;
  // The axis of a substep's first sweep, and whether the substep takes the axes backwards.
  [[nodiscard]] std::pair<int, bool> direction_of(Index substep) const;
  [[nodiscard]] SpectralPipeline::Storage storage_of(SubstepKind kind) const;
  // Appends N, over the end of one substep and the start of the next.
  void append_local(SpectralPipeline& pipeline, int axis, const SpectralPipeline::Storage& storage,
                    const TimeSpan& before, const TimeSpan& after) const;
  // Whether the two halves of N between substeps are applied as one.
  [[nodiscard]] bool merges_halves() const;
  [[nodiscard]] LocalPropagator::PerComponent mu(bool after_step) const;
  [[nodiscard]] Index substeps() const { return std::ssize(shares_); }
  // The pipeline that opens psi for the next step. Most runs need only their first.
  SpectralPipeline& opening(const Steps& next);
  void set_dt(double dt);
  // Binds the open psi, the scalars of the next step, and the given fields.
  [[nodiscard]] Bindings bindings(const Steps& next, const FieldSet& work,
                                  const FieldSet& closed = {});
  // Runs a pipeline whose potential has integrals. `place` counts the substeps within the step, and
  // `psi` is where the pipeline stores.
  const SpectralPipeline& run_integrating(SpectralPipeline& pipeline, const Steps& next,
                                          Index place, const FieldSet& psi, const Bindings& bound);
  const SpectralPipeline& run_substep(const Steps& next, Index place, const FieldSet& work);
  // Takes at least one step and at most `most`, and gives their number.
  Index take_some(const Steps& next, Index most, const FieldSet& work);
  void close_into(const Steps& next, const FieldSet& closed);
  // Runs the closing pipeline alone, which projects if there is a cutoff.
  const SpectralPipeline& run_closing(const Steps& next, const FieldSet& closed,
                                      const FieldSet& work);
  void enforce_cutoff(const Steps& next, const FieldSet& work);
  void restore_norm();

  std::vector<double> shares_;  // the length of each substep, in steps
  KineticPropagators kinetic_propagators_;
  LocalPropagator local_propagator_;
  std::optional<NormController> norm_controller_;
  std::optional<Normalizer> normalizer_;
  std::map<Index, SpectralPipeline> openings_;  // by step, over the period of the closings
  std::optional<SpectralPipeline> continuation_;
  std::optional<PipelineCycle> middles_;        // one period of the substeps and the axes' order
  std::optional<SpectralPipeline> whole_step_;  // all the middles of a step, if they can repeat
  std::vector<SpectralPipeline> integrating_middles_;  // take that period's place, with integrals
  std::vector<SpectralPipeline> closings_;             // by step, over the same period
  AliasingCheck aliasing_;
  SplitStepLimit limit_;
  double dt_ = 0;  // the step for which the cache has been filled
  bool is_open_ = false;
  // Whether rounding must be kept from moving the norm, and that norm once it has been measured.
  bool restores_norm_;
  ByMember<double> kept_norms_;
  ByMember<double> first_kinetic_energies_;  // of a particle, as the stage began
};

}  // namespace quench::gpe
