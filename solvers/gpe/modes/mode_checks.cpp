#include "solvers/gpe/modes/mode_checks.hpp"

#include <fmt/format.h>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/core/diagnostics.hpp"
#include "solvers/gpe/core/edge_check.hpp"

namespace quench::gpe {

std::vector<Finding> inspect_modes(Domain& domain, const Stage& stage,
                                   const Hamiltonian& hamiltonian, std::span<const Mode> modes,
                                   double energy) {
  const std::unique_ptr<KineticDiagnostics> kinetic = spectral_kinetic(domain, hamiltonian);
  EdgeCheck edges(domain, stage, hamiltonian.model);
  GridKernel squares(domain, KernelSpec{.name = "mode_size",
                                        .reductions = {sum_of(kNorm, abs_squared(kPsi.value()))}});
  const int components = hamiltonian.components();
  std::vector<Finding> findings;
  for (const Mode& mode : modes) {
    SpectralTail tail;
    for (auto first = mode.fields.begin(); first != mode.fields.end(); first += components) {
      State amplitude{FieldSet(first, first + components)};
      tail += only(kinetic->measure(amplitude, {})).tail.value();
    }
    for (Field* field : mode.fields)
      tail.norm += squares.run({kPsi, field}).results()[kNorm] * stage.grid.cell_volume();
    const double share = tail.tail / tail.norm;
    findings.push_back(
        {Check::kSpectralTail, share,
         fmt::format("the grid does not resolve mode {0} along {1}: {2:.2g} of it is in the "
                     "shortest waves. Use more points along {1}, or a smaller count",
                     mode.number, tail.worst_axis(), share)});

    // Outside the cloud, v dies away sooner than u.
    const FieldSet u(mode.fields.begin(), mode.fields.begin() + components);
    for (const auto& [axis, at_kink] : edges.shares_at_kinks(u, energy)) {
      findings.push_back(
          {Check::kEdge, at_kink,
           fmt::format("the box is too small along {1} for mode {0}: {2:.2g} of it lies at the "
                       "faces, across which the potential has a kink or a jump. Use a longer box "
                       "along {1} or a smaller count, or set boundary.{1} to \"wall\" or "
                       "\"periodic\" if that is meant",
                       mode.number, kAxisNames[axis], at_kink)});
    }
  }
  return findings;
}

}  // namespace quench::gpe
