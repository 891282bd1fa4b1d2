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
// A step of fourth order is several such substeps of different lengths.
#pragma once

#include "solvers/exec/pipeline_cycle.hpp"
#include "solvers/gpe/aliasing.hpp"
#include "solvers/gpe/kinetic_propagator.hpp"
#include "solvers/gpe/local_propagator.hpp"
#include "solvers/gpe/norm_controller.hpp"
#include "solvers/gpe/norms.hpp"
#include "solvers/gpe/stepper.hpp"

namespace quench::gpe {

class SplitStep final : public GpeStepper {
 public:
  static Workspace workspace(const Model& model);

  // The length of each substep, in steps.
  static std::vector<double> substep_shares(const Model& model);

  // K, by the share of a substep. Planning adds their factors to the Hamiltonian's cache.
  using KineticPropagators = std::map<double, KineticPropagator>;
  static KineticPropagators plan(Hamiltonian& hamiltonian, const Stage& stage);

  // With a cutoff, the constructor projects a state that begins the stage.
  SplitStep(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
            const StartPoint& start);

  void advance(Index steps) override;
  State state() override;
  RestartState restart_state() override;

 private:
  enum class SubstepKind : std::uint8_t { kOpening, kMiddle, kClosing };

  // The pipeline from the last sweep of the substep before `substep` up to, but without, the last
  // sweep of `substep`. An opening has no substep before it, and a closing has none after it.
  [[nodiscard]] SpectralPipeline prepare(Index substep, SubstepKind kind) const;
  // Appends N, over the end of one substep and the start of the next.
  void append_local(SpectralPipeline& pipeline, int axis, const SpectralPipeline::Storage& storage,
                    const TimeSpan& before, const TimeSpan& after) const;
  // Whether the two halves of N between substeps are applied as one.
  [[nodiscard]] bool merges_halves() const;
  [[nodiscard]] LocalPropagator::PerComponent mu(bool after_step) const;
  [[nodiscard]] Index substeps() const { return std::ssize(shares_); }
  // Binds the open psi, the scalars of the current step, and the given fields.
  [[nodiscard]] Bindings bindings(const FieldSet& work, const FieldSet& closed = {}) const;
  void close_into(const FieldSet& closed);
  // Runs the closing pipeline alone, which projects if there is a cutoff.
  const SpectralPipeline& run_closing(const FieldSet& closed, const FieldSet& work);
  void enforce_cutoff(const FieldSet& work);

  std::vector<double> shares_;  // the length of each substep, in steps
  KineticPropagators kinetic_propagators_;
  LocalPropagator local_propagator_;
  std::optional<NormController> norm_controller_;
  std::optional<Normalizer> normalizer_;
  std::optional<SpectralPipeline> opening_;
  std::optional<PipelineCycle> middles_;    // one period of the substeps and the axes' order
  std::vector<SpectralPipeline> closings_;  // by step, over the same period
  AliasingCheck aliasing_;
  bool is_open_ = false;
};

}  // namespace quench::gpe
