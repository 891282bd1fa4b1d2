// The factor N of a split step: all that happens at a point. It is a symmetric product of
// propagators: for the diagonal terms, for the coupling of each pair of components, and for spin
// exchange. Each is exact while it conserves the densities, or the spin, on which it depends. Loss
// and damping change those, so each propagator then evaluates them at its midpoint in time.
#pragma once

#include "solvers/gpe/core/hamiltonian.hpp"
#include "solvers/gpe/evolution/time_span.hpp"

namespace quench::gpe {

class LocalPropagator {
 public:
  using PerComponent = std::vector<Expr>;  // one for each component

  explicit LocalPropagator(const Hamiltonian& hamiltonian);

  // Whether N conserves the norm. Backwards, it then undoes itself exactly.
  [[nodiscard]] bool is_unitary() const;
  // Whether N only changes phases, so that two in a row are exactly one.
  [[nodiscard]] bool is_pure_phase() const { return is_unitary() && !hamiltonian_.model.mixes(); }

  // Appends N, without the long-range terms, for the components that the pipeline carries.
  void append(SpectralPipeline& pipeline, const TimeSpan& span, const PerComponent& mu) const;
  // Stores the carried components to `storage` and convolves their densities, from and to `axis`.
  // Gives what the long-range terms make of the stored components, over that share of the span.
  [[nodiscard]] std::function<Values(const Expr& share)> prepare_long_range(
      SpectralPipeline& pipeline, int axis, const SpectralPipeline::Storage& storage,
      const TimeSpan& span) const;

  // The factors of the diagonal terms over that share of the span.
  [[nodiscard]] Values diagonal(const Values& psi, const TimeSpan& span, const PerComponent& mu,
                                double share) const;

 private:
  // exp(-i (1 - i damping) angle) = even + odd
  struct Rotation {
    Value even;
    Value odd;
  };

  [[nodiscard]] Rotation rotation(const Expr& angle, const TimeSpan& span) const;
  [[nodiscard]] Values coupled(Values psi, std::pair<int, int> pair, const TimeSpan& span,
                               double share) const;
  [[nodiscard]] Values exchanged(const Values& psi, const TimeSpan& span) const;
  [[nodiscard]] Expr detuning() const;

  const Hamiltonian& hamiltonian_;
  const LocalTerms& local_;
  Expr damping_;
  double hbar_;
  std::vector<std::pair<int, int>> pairs_;  // the pairs of components that are coupled
};

}  // namespace quench::gpe
