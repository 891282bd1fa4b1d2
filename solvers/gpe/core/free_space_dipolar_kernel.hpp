// The transform of the dipolar kernel without periodic images, on modes shifted by a quarter.
//
// 1/r is an integral of Gaussians over their width, which the trapezoidal rule sums to 1e-11, and a
// Gaussian is a product over the axes. Along each, a narrow one does not reach the next image, so
// its transform is the exact one; a wide one is smooth on the grid, so it is sampled, cut off at
// the box's length, and transformed. Either errs by exp(-pi n / 2) at most, for n points along that
// axis, whatever the box's shape.
#pragma once

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/gpe/core/kinetic.hpp"

namespace quench::gpe {

class FreeSpaceDipolarKernel {
 public:
  static constexpr double kShift = 0.25;

  // Takes a real array in the cache for each part of the tensor k_i k_j / k^2 that the direction
  // needs.
  FreeSpaceDipolarKernel(const Dipolar& dipolar, CoefficientCache& cache);

  // Call after the cache has been filled.
  void fill(Domain& domain, const Kinetic& waves) const;
  // The device memory that fill() takes while it runs.
  static Index filling_bytes(const Grid& grid);

  // The transform at the shifted modes, mirrored along the axes whose sign is -1. Its coefficients,
  // which may depend on time, go through `weigh`.
  [[nodiscard]] Expr transform(const std::array<int, kAxes>& signs,
                               const std::function<Expr(const Expr&)>& weigh) const;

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
  static KernelSpec adding(const Part& part);

  const CoefficientCache& cache_;
  Expr strength_;
  std::vector<Part> parts_;
};

}  // namespace quench::gpe
