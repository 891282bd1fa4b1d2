#include "app/bench/baselines.hpp"
#include "solvers/gpe/arguments.hpp"
#include "solvers/gpe/kinetic_propagator.hpp"
#include "solvers/gpe/local_propagator.hpp"
#include "solvers/gpe/problem.hpp"

namespace quench::app {
namespace {

using formula::Value;

class CufftStep final : public Baseline {
 public:
  CufftStep(const gpe::GpeProblem& problem, Domain& domain, Field& psi)
      : psi_(psi), hamiltonian_(problem.stages.front(), problem.models.front(), domain) {
    const double dt = problem.stages.front().dt();
    const gpe::KineticPropagator flow(hamiltonian_, domain.grid(), dt);
    const Value field = gpe::kPsi.value();
    const auto multiplying_by = [&](const Value& factor) {
      return GridKernel(domain, KernelSpec{"cufft_step",
                                           {{gpe::kPsi, field * factor}},
                                           {},
                                           problem.precision,
                                           &hamiltonian_.cache});
    };

    Value kinetic = 1.0;
    for (const int axis : hamiltonian_.kinetic.axes())
      kinetic = kinetic * (flow.base(axis) + flow.factor_remainders(axis).front());
    kinetic_ = multiplying_by(kinetic);
    local_ = multiplying_by(
        gpe::LocalPropagator(hamiltonian_).diagonal({field}, {{{dt, 0}}}, {0}, 1).front());

    const auto lengths = std::span(domain.grid().points).first(problem.dimensions);
    fft_ = domain.backend().prepare(FftSpec{problem.precision, {lengths.begin(), lengths.end()}});
    hamiltonian_.fill(domain);
  }

  void advance(Index steps) override {
    for (; steps > 0; --steps) {
      fft_->run(psi_.memory(), Direction::kForward);
      kinetic_->run({gpe::kPsi, psi_});
      fft_->run(psi_.memory(), Direction::kInverse);
      local_->run({gpe::kPsi, psi_});
    }
  }

 private:
  Field& psi_;
  gpe::Hamiltonian hamiltonian_;
  std::optional<GridKernel> kinetic_;
  std::optional<GridKernel> local_;
  std::unique_ptr<Fft> fft_;
};

}  // namespace

std::unique_ptr<Baseline> make_cufft_step(const Problem& problem, Domain& domain, Field& psi) {
  return std::make_unique<CufftStep>(dynamic_cast<const gpe::GpeProblem&>(problem), domain, psi);
}

}  // namespace quench::app
