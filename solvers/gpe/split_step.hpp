// Strang splitting, with the kinetic factor as a product over axes, K = Kx Ky Kz. Steps take the
// axes in alternating order, so that the sweep at each reversal also holds the local factor N:
//
//   [N/2 Kx] [Ky] [Kz N Kz] [Ky] [Kx N Kx] [Ky] ... [Kz N/2]
//
// That is two sweeps a step in 3D, one in 2D, and one transpose a step over slabs. Where [Ky]
// [Kx N Kx] [Ky] are fused by planes, a 3D step makes only one trip to memory.
// Between steps psi is held open, just before a reversal; output closes it on a copy.
//
// A step of fourth order is several such substeps of different lengths.
#pragma once

#include "solvers/exec/pipeline_cycle.hpp"
#include "solvers/gpe/aliasing.hpp"
#include "solvers/gpe/diagnostics.hpp"
#include "solvers/gpe/interpolation.hpp"
#include "solvers/gpe/kinetic_propagator.hpp"
#include "solvers/gpe/local_propagator.hpp"
#include "solvers/gpe/norm_controller.hpp"
#include "solvers/gpe/norms.hpp"
#include "solvers/stage/workspace.hpp"

namespace quench::gpe {

class SplitStep final : public Stepper {
 public:
  static Workspace workspace(const Model& model);

  // The length of each substep, in steps.
  static std::vector<double> substep_shares(const Model& model);

  // K, by the share of a substep. Planning adds their factors to the Hamiltonian's cache.
  using KineticPropagators = std::map<double, KineticPropagator>;
  static KineticPropagators plan(Hamiltonian& hamiltonian, const Stage& stage);

  // With a cutoff, it projects a state that begins the stage.
  SplitStep(Domain& domain, const Stage& stage, const Model& model, std::vector<Field*> psi,
            const StartPoint& start_point);

  [[nodiscard]] Index step() const override { return step_; }
  [[nodiscard]] bool finished() const override { return step_ == stage_.steps(); }
  void advance(Index steps) override;
  State state() override;
  DiagnosticsRow diagnose(State state) override;
  [[nodiscard]] std::vector<Warning> warnings() const override { return diagnostics_.warnings(); }
  Interpolation interpolation() override;
  RestartState restart_state() override;

 private:
  enum class SubstepKind : std::uint8_t { kOpening, kMiddle, kClosing };

  // All from the last sweep of the substep before `substep` to that sweep of `substep`.
  [[nodiscard]] SpectralPipeline prepare(Index substep, SubstepKind kind) const;
  void append_local(SpectralPipeline& pipeline, int axis, const SpectralPipeline::Storage& storage,
                    const TimeSpan& before, const TimeSpan& after) const;
  [[nodiscard]] bool merges_halves() const;  // of N, between two substeps
  [[nodiscard]] LocalPropagator::Rates mu(bool after_step) const;
  [[nodiscard]] Index substeps() const { return std::ssize(shares_); }
  // Binds the open psi, the scalars of the current step, and the given fields.
  [[nodiscard]] Bindings bindings(const FieldSet& work, const FieldSet& closed = {}) const;
  void close_into(const std::vector<Field*>& closed);
  // Runs the closing chain alone, which projects if there is a cutoff.
  const SpectralPipeline& run_closing(const std::vector<Field*>& closed,
                                      const std::vector<Field*>& work);
  void enforce_cutoff(const std::vector<Field*>& work);

  Domain& domain_;
  const Stage& stage_;
  std::vector<Field*> psi_;
  Hamiltonian hamiltonian_;
  std::vector<double> shares_;  // of a step's substeps
  KineticPropagators kinetic_propagators_;
  LocalPropagator local_propagator_;
  std::optional<NormController> norm_controller_;
  std::optional<Normalizer> normalizer_;
  std::optional<SpectralPipeline> opening_;
  std::optional<PipelineCycle> middles_;    // until the substeps and the order of the axes repeat
  std::vector<SpectralPipeline> closings_;  // by step, over the same period
  Diagnostics diagnostics_;
  AliasingCheck aliasing_;
  Index step_;
  bool is_open_ = false;
};

}  // namespace quench::gpe
