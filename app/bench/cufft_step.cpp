// The baseline of a split step on a GPU.
#include "app/bench/baselines.hpp"
#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/evolution/kinetic_propagator.hpp"
#include "solvers/gpe/evolution/local_propagator.hpp"
#include "solvers/gpe/problem.hpp"

namespace quench::app {

Timing time_cufft_step(const Problem& problem, Domain& domain, Field& psi) {
  const gpe::Model& model = dynamic_cast<const gpe::GpeProblem&>(problem).models.front();
  gpe::Hamiltonian hamiltonian(problem.stages.front(), model, domain);
  const double dt = problem.stages.front().dt();
  const gpe::KineticPropagator flow(hamiltonian, domain.grid(), dt);
  const Value field = gpe::kPsi.value();
  const auto multiplying_by = [&](const Value& factor) {
    const KernelSpec spec{
        "cufft_step", {{gpe::kPsi, field * factor}}, {}, problem.precision, &hamiltonian.cache};
    return GridKernel(domain, spec);
  };

  Value kinetic_factor = 1.0;
  for (const int axis : hamiltonian.kinetic.axes())
    kinetic_factor = kinetic_factor * (flow.base(axis) + flow.factor_remainders(axis).front());
  GridKernel kinetic = multiplying_by(kinetic_factor);
  GridKernel local = multiplying_by(
      gpe::LocalPropagator(hamiltonian).diagonal({field}, {{{dt, 0}}}, {0}, 1).front());

  const auto lengths = std::span(domain.grid().points).first(problem.dimensions);
  const std::unique_ptr<Fft> fft =
      domain.backend().prepare(FftSpec{problem.precision, {lengths.begin(), lengths.end()}});
  hamiltonian.fill(domain);

  return time_repeated(domain.backend(), [&](Index steps) {
    for (; steps > 0; --steps) {
      fft->run(psi.memory(), Direction::kForward);
      kinetic.run({gpe::kPsi, psi});
      fft->run(psi.memory(), Direction::kInverse);
      local.run({gpe::kPsi, psi});
    }
  });
}

}  // namespace quench::app
