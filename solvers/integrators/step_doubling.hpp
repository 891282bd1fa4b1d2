// Estimates the error of a step by taking it both whole and in two halves. For a method of order p,
// the halves err by their difference from the whole step over 2^p - 1.
#pragma once

#include <map>

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/integrators/time_integrator.hpp"

namespace quench {

// Every method is collective.
class StepDoubling {
 public:
  // The L2 norms, without the cell's volume, of one field and of the difference between its
  // results.
  struct Difference {
    double size;
    double difference;
  };
  using Differences = std::vector<Difference>;  // by field of the state
  struct Trial {
    ByMember<Differences> differences;
    std::vector<Field> whole;  // the carried fields after the whole step
  };

  StepDoubling(Domain& domain, TimeIntegrator& integrator);

  // Takes the next step both ways from a closed state, which becomes that after the two halves.
  Trial try_step(const Steps& whole);

  // A copy of the carried fields, and the exchange of such a copy with them.
  std::vector<Field> copy();
  void exchange(std::vector<Field>& copy);

 private:
  struct Kernels {
    GridKernel copy;
    GridKernel compare;
  };

  Domain& domain_;
  TimeIntegrator& integrator_;
  std::map<bool, Kernels> kernels_;  // for real fields and for complex ones
};

}  // namespace quench
