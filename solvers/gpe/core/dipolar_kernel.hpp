// The transform of the dipolar kernel of unit strength: 3 cos^2 theta - 1, if it is neither
// truncated nor averaged over the axes that the grid lacks.
#pragma once

#include "solvers/gpe/core/dipolar_table.hpp"

namespace quench::gpe {

class DipolarKernel {
 public:
  // The model and the cache must outlive the kernel.
  DipolarKernel(const Grid& grid, const Model& model, CoefficientCache& cache);

  // Works out the table, if there is one. Call it after the cache has been filled.
  void fill(Domain& domain) const {
    if (table_) table_->fill(domain, waves_);
  }

  // The transform at a Convolution's modes. Its coefficients, which may depend on time, go through
  // `weigh`.
  [[nodiscard]] Expr transform(AxisSet mirrored, const Weigh& weigh) const;

 private:
  const Dipolar& dipolar_;
  Kinetic waves_;  // periodic, whatever the boundaries of psi
  std::optional<DipolarTable> table_;
};

}  // namespace quench::gpe
