// Real fields as the vectors of a Krylov solver. The arithmetic is in double, because squares would
// overflow in single precision. Every method is collective.
#pragma once

#include "solvers/exec/grid_kernel.hpp"

namespace quench {

class VectorSpace {
 public:
  struct Products {
    double x_y;
    double y_y;
  };

  explicit VectorSpace(Domain& domain);

  // A vector from the domain's pool that is 0, in its halos too.
  Field make_vector();
  // Sets the array on that box to 0, in its halos too. Not collective.
  void clear(const View& array, const PaddedBox& box);

  Products products(Field& x, Field& y);
  // y = x + b y. Where b is 0, y need not be set.
  void scale_and_add(Field& y, double b, Field& x);
  // x = b x + a p and r = r - a q, with a = numerator / denominator, or 0 unless the denominator is
  // positive. The denominator is a scalar on the device. Where b is 0, x need not be set.
  void step(Field& x, double b, Field& p, Field& r, Field& q, double numerator,
            const View& denominator);

 private:
  Domain& domain_;
  Kernel clear_;
  GridKernel products_;
  GridKernel scale_and_add_;
  GridKernel step_;
};

}  // namespace quench
