#include "solvers/linear/conjugate_gradients.hpp"

#include <cmath>

namespace quench {

RestartState ConjugateGradients::restart_state() {
  return {{{"r", &r_}, {"z", &z_}, {"direction", &direction_}, {"answer", &answer_}},
          {{"r_z", &r_z_}, {"previous_r_z", &previous_r_z_}, {"error", &error_}}};
}

void ConjugateGradients::precondition() {
  preconditioner_.apply(r_, z_, work_);
  const auto [r_z, z_z] = space_.products(r_, z_);
  r_z_ = r_z;
  error_ = std::sqrt(z_z);
}

void ConjugateGradients::start() {
  previous_r_z_ = 0;
  precondition();
}

void ConjugateGradients::iterate() {
  const bool is_first = previous_r_z_ == 0;
  space_.scale_and_add(direction_, is_first ? 0 : r_z_ / previous_r_z_, z_);
  const View curvature = matrix_.apply(direction_, work_);
  space_.step(answer_, is_first ? 0 : 1, direction_, r_, work_, r_z_, curvature);
  previous_r_z_ = r_z_;
  precondition();
}

}  // namespace quench
