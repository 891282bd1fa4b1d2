// The factor N of a split step: all that happens at a point. It is a symmetric product of flows
// that are exact while they keep the densities, or the spin, that drive them: the diagonal terms,
// the coupling of each pair of components, and spin exchange. Under loss or damping, a flow is
// driven by the state at its middle.
#pragma once

#include "solvers/gpe/hamiltonian.hpp"
#include "solvers/gpe/time_span.hpp"

namespace quench::gpe {

class LocalPropagator {
 public:
  using Rates = std::vector<Expr>;  // one for each component

  explicit LocalPropagator(const Hamiltonian& hamiltonian);

  // Whether it keeps the norm. Backwards, it then undoes itself exactly.
  [[nodiscard]] bool is_unitary() const;
  // Whether it only turns phases, so that two in a row are exactly one.
  [[nodiscard]] bool is_pure_phase() const { return is_unitary() && !hamiltonian_.model.mixes(); }

  // Each acts on the components that the chain carries. The first leaves out the dipoles.
  void append(SpectralPipeline& pipeline, const TimeSpan& span, const Rates& mu) const;
  // Stores the components to `homes` and convolves their density, from and to `axis`. Gives what
  // the dipoles then do to the stored components, over that share of the span.
  [[nodiscard]] std::function<Value(const Expr& share)> prepare_dipoles(
      SpectralPipeline& pipeline, int axis, const SpectralPipeline::Storage& storage,
      const TimeSpan& span) const;

  // The factors of the diagonal terms over that share of the span.
  [[nodiscard]] Values diagonal(const Values& psi, const TimeSpan& span, const Rates& mu,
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
  std::vector<std::pair<int, int>> pairs_;  // that are coupled
};

}  // namespace quench::gpe
