#include "app/bench/baselines.hpp"
#include "solvers/gpe/split_step.hpp"

namespace quench::app {
namespace {

using formula::Expr;
using formula::Value;

class CufftStep final : public Baseline {
 public:
  CufftStep(const gpe::GpeProblem& problem, Domain& domain, Field& psi)
      : psi_(psi), tables_(problem.grid, domain.split(), problem.precision) {
    const Stage& stage = problem.stages.front();
    const gpe::Hamiltonian hamiltonian(problem.grid, stage.boundaries, problem.models.front());
    const gpe::SplitStep::Factors factors = gpe::SplitStep::tabulate(hamiltonian, stage, tables_);
    const Value field = domain.field(0);
    const auto multiplying_by = [&](const Value& factor) {
      PointwiseSpec spec = domain.pointwise(problem.precision);
      spec.outputs = {{0, field * factor}};
      return Pass(domain, spec, &tables_);
    };

    Value kinetic = 1.0;
    for (const int axis : hamiltonian.axes()) {
      kinetic = kinetic * (factors.kinetic_base[axis] + factors.kinetic_after[axis]);
    }
    kinetic_ = multiplying_by(kinetic);
    formula::Rewriter of_field([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != formula::Op::kCarried) return std::nullopt;
      return node.leaf().part == 0 ? field.re : field.im;
    });
    local_ = multiplying_by(factors.local_both.each_part(of_field));

    const auto lengths = std::span(problem.grid.points).first(problem.grid.dimensions);
    fft_ = domain.backend().prepare(FftSpec{problem.precision, {lengths.begin(), lengths.end()}});
    tables_.fill(domain);
  }

  void advance(Index steps) override {
    for (; steps > 0; --steps) {
      fft_->run(psi_.memory.get(), Direction::kForward);
      kinetic_->run({&psi_});
      fft_->run(psi_.memory.get(), Direction::kInverse);
      local_->run({&psi_});
    }
  }

 private:
  Field& psi_;
  Tables tables_;
  std::optional<Pass> kinetic_;
  std::optional<Pass> local_;
  std::unique_ptr<Fft> fft_;
};

}  // namespace

std::unique_ptr<Baseline> make_cufft_step(const Problem& problem, Domain& domain, Field& psi) {
  return std::make_unique<CufftStep>(dynamic_cast<const gpe::GpeProblem&>(problem), domain, psi);
}

}  // namespace quench::app
