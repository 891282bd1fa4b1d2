#include "solvers/linear/diffusion_solver.hpp"

#include <algorithm>
#include <utility>

namespace quench {

void DiffusionSolver::renew_preconditioner() {
  multigrid_.coarsen();
  preconditioner_.reset(uses_clusters_);
}

void DiffusionSolver::start() {
  renew_preconditioner();
  iteration_.start();
  iterations_ = 0;
  first_error_ = apparent_error();
}

// The clusters' correction is made on the host, which on a GPU takes as long as dozens of
// iterations, so there it waits for a much slower pace.
void DiffusionSolver::iterate() {
  iteration_.iterate();
  ++iterations_;
  const int slowest_pace = matrix_.space.domain().backend().is_gpu() ? 100 : 6;
  wants_clusters_ = !uses_clusters_ && iterations_ % (5 * slowest_pace) == 0 &&
                    understatement() > slowest_pace * slowest_pace && preconditioner_.can_help();
}

bool DiffusionSolver::finish() {
  understatement_ = wants_clusters_ ? 1 : understatement();
  uses_clusters_ = uses_clusters_ || wants_clusters_;
  return std::exchange(wants_clusters_, false);
}

// One solve cannot gain more digits than the precision has.
bool DiffusionSolver::has_stagnated() const {
  const double reachable = 100 * epsilon(matrix_.space.domain().precision());
  return wants_clusters_ || apparent_error() <= reachable * first_error_;
}

// The preconditioned residual understates the error by up to the condition number that the
// preconditioner leaves, which is large on porous samples. The pace of conjugate gradients, their
// iterations for each factor of e, is about half the root of that number.
double DiffusionSolver::understatement() const {
  const double gain = std::log(first_error_ / apparent_error());
  const double pace = iterations_ / (gain > 1 ? gain : 1);
  return std::max(understatement_, pace * pace);
}

// The names are part of the checkpoint format, and some differ from those of the members.
RestartState DiffusionSolver::restart_state() {
  return iteration_.restart_state()
      .add({{{"conductance_x", &matrix_.conductances.at(0)},
             {"conductance_y", &matrix_.conductances.at(1)},
             {"conductance_z", &matrix_.conductances.at(2)},
             {"anchor", &matrix_.sink_slope}},
            {{"round_iterations", &iterations_}}})
      .add(RestartState{.numbers = {{"first_error", &first_error_},
                                    {"understatement", &understatement_},
                                    {"uses_clusters", &uses_clusters_}}}
               .made_optional());
}

}  // namespace quench
