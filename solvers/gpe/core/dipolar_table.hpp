// The transform of the dipolar kernel where it has no short formula: without images along some
// axes, or averaged over those that the grid lacks.
//
// 1/r is an integral of Gaussians over their width, which the trapezoidal rule sums to 1e-11, and a
// Gaussian is a product over the axes. Along a periodic axis its transform is the exact one, and
// along a missing axis that is integrated against the cloud's profile. Along an isolated axis, a
// narrow Gaussian does not reach the next image, so its transform is exact too; a wide one is
// smooth on the grid, so it is sampled, cut off at the box's length, and transformed. Either errs
// by exp(-pi n / 2) at most, for n points along that axis, whatever the box's shape.
#pragma once

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/gpe/core/kinetic.hpp"

namespace quench::gpe {

// Turns a coefficient that depends on time into the number to use, such as its integral.
using Weigh = std::function<Expr(const Expr&)>;

class DipolarTable {
 public:
  // Takes a real array in the cache for each part of the tensor k_i k_j / k^2 that the direction
  // needs. The last two arguments must outlive the table.
  DipolarTable(const Grid& grid, const Dipolar& dipolar, CoefficientCache& cache);

  // Call after the cache has been filled.
  void fill(Domain& domain, const Kinetic& waves) const;
  // The device memory that fill() takes while it runs.
  static Index filling_bytes(const Grid& grid, const Dipolar& dipolar);

  // The kernel's transform at a Convolution's modes, with the sign of k reversed along the
  // `mirrored` axes.
  [[nodiscard]] Expr transform(AxisSet mirrored, const Weigh& weigh) const;

 private:
  // weight k_i k_j / k^2
  struct Entry {
    int i;
    int j;
    double weight;
  };
  // A sum of entries that have the same symmetry.
  struct Part {
    std::vector<Entry> entries;
    Expr coefficient;
    ArrayArg array{};
  };

  // The kernel that adds a few Gaussians to the part's array.
  static KernelSpec adding(const Part& part, int dimensions);

  const CoefficientCache& cache_;
  const Dipolar& dipolar_;
  std::vector<Part> parts_;
};

}  // namespace quench::gpe
