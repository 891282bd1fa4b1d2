#include "solvers/linear/conjugate_gradients.hpp"

#include <cmath>

#include "solvers/exec/grid_kernel.hpp"

namespace quench {

using formula::Expr;

namespace {

enum OwnSlot : std::uint8_t { kDirection = MultigridLevel::kArrays, kAnswer };

std::unique_ptr<Operation> prepare(Domain& domain, std::vector<Output> outputs,
                                   std::initializer_list<Expr> terms = {}) {
  PointwiseSpec spec = MultigridLevel::spec(domain);
  spec.arithmetic = Precision::kDouble;  // squares would overflow in single precision
  spec.outputs = std::move(outputs);
  spec.reductions = sums(terms);
  return domain.backend().prepare(spec);
}

// `array` times the first scalar, which is 0 while the array is not yet set.
Expr kept(int array) {
  return select(Expr::scalar(0), Expr::scalar(0) * MultigridLevel::load(array), 0);
}

}  // namespace

ConjugateGradients::ConjugateGradients(Domain& domain, HaloExchange& halos)
    : domain_(domain), halos_(halos), multigrid_(domain, halos) {
  const Expr r = MultigridLevel::load(MultigridLevel::kRhs);
  const Expr z = MultigridLevel::load(MultigridLevel::kSolution);
  const Expr p = MultigridLevel::load(kDirection);
  const Expr product = MultigridLevel::product(domain.grid(), p);
  const Expr step = Expr::scalar(1);
  products_ = prepare(domain, {}, {r * z, z * z});
  turn_ = prepare(domain, {{kDirection, z + kept(kDirection)}});
  multiply_ = prepare(domain, {{MultigridLevel::kSpare, product}}, {p * product});
  move_ = prepare(
      domain, {{kAnswer, kept(kAnswer) + step * p},
               {MultigridLevel::kRhs, r - step * MultigridLevel::load(MultigridLevel::kSpare)}});
  direction_ = domain.make_field();
  answer_ = domain.make_field();
  equations().clear(direction_);
  equations().clear(answer_);
}

RestartState ConjugateGradients::restart_state() {
  MultigridLevel& level = equations();
  return {{{"conductance_x", &level.field(0)},
           {"conductance_y", &level.field(1)},
           {"conductance_z", &level.field(2)},
           {"anchor", &level.field(MultigridLevel::kSinkSlope)},
           {"r", &level.field(MultigridLevel::kRhs)},
           {"z", &level.field(MultigridLevel::kSolution)},
           {"direction", &direction_},
           {"answer", &answer_}},
          {{"r_z", &r_z_}, {"previous_r_z", &previous_r_z_}, {"error", &error_}}};
}

std::vector<double> ConjugateGradients::run(Operation& operation, std::span<const double> scalars,
                                            int totals) {
  equations().run(operation, std::array{domain_.view(direction_), domain_.view(answer_)}, scalars);
  if (totals == 0) return {};
  return domain_.ranks().allreduce(operation.results(), std::vector(totals, ReduceOp::kSum));
}

void ConjugateGradients::precondition() {
  multigrid_.cycle();
  const std::vector<double> products = run(*products_, {}, 2);
  r_z_ = products[0];
  error_ = std::sqrt(products[1]);
}

void ConjugateGradients::start() {
  multigrid_.coarsen();
  previous_r_z_ = 0;
  precondition();
}

void ConjugateGradients::iterate() {
  const bool is_first = previous_r_z_ == 0;
  run(*turn_, std::array{is_first ? 0 : r_z_ / previous_r_z_}, 0);
  halos_.fill(std::array{domain_.view(direction_)}, equations().count(), 1);
  const double curvature = run(*multiply_, {}, 1).front();
  run(*move_, std::array{is_first ? 0.0 : 1.0, curvature > 0 ? r_z_ / curvature : 0}, 0);
  previous_r_z_ = r_z_;
  precondition();
}

}  // namespace quench
