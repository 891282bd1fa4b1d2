#include "solvers/gpe/modes/refinement.hpp"

#include <algorithm>
#include <cmath>

namespace quench::gpe {

// The shift keeps a step short along directions that cost next to nothing, so that its square stays
// far below the residual. What is left along those does no harm, but may hide the progress.
void refine_state(BlockAlgebra& algebra, Hessian& hessian) {
  constexpr int kSteps = 4;
  constexpr double kLeastShift = 1e-3;
  constexpr double kReduction = 1e-3;
  constexpr int kMostIterations = 300;
  Vector r = algebra.make();
  double residual = hessian.linearise(pointers(r));
  for (int step = 0; step < kSteps && residual > epsilon(algebra.domain().precision()) / 10;
       ++step) {
    const double before = residual;
    algebra.add(pointers(r), 1 / before, 0, hessian.state());  // Single precision has little range.
    Vector change =
        hessian.solve(std::move(r), {.shift = std::max(kLeastShift, 10 * std::sqrt(before)),
                                     .reduction = kReduction,
                                     .most_iterations = kMostIterations,
                                     .seeks_descent = false});
    r = algebra.make();
    Vector kept = algebra.make();
    algebra.assign(pointers(kept), 1, hessian.state());
    algebra.add(hessian.state(), 1, -before, pointers(change));
    residual = hessian.linearise(pointers(r));
    if (residual < 2 * before) continue;
    algebra.assign(hessian.state(), 1, pointers(kept));
    hessian.linearise(pointers(r));
    return;
  }
}

}  // namespace quench::gpe
