// Real fields as the vectors of a Krylov solver. The arithmetic is in double, because squares would
// overflow in single precision. Every method is collective.
#pragma once

#include "solvers/exec/grid_kernel.hpp"

namespace quench {

class VectorSpace {
 public:
  explicit VectorSpace(Domain& domain);

  [[nodiscard]] Domain& domain() const { return domain_; }

  // A vector that is 0, in its halos too. The first form takes it from the domain's pool. The
  // second allocates it on another box, such as a coarser grid's.
  Field make_vector() { return cleared(domain_.make_field(kReal), domain_.box()); }
  Field make_vector(const PaddedBox& box);

  // The inner products x.y and y.y.
  std::pair<double, double> products(Field& x, Field& y);
  // y = x + b y. Where b is 0, y need not be set.
  void scale_and_add(Field& y, double b, Field& x);
  // x = b x + a p and r = r - a q, with a = numerator / denominator, or 0 unless the denominator is
  // positive. The denominator is a scalar on the device. Where b is 0, x need not be set.
  void step(Field& x, double b, Field& p, Field& r, Field& q, double numerator,
            const View& denominator);

 private:
  Field cleared(Field vector, const PaddedBox& box);

  Domain& domain_;
  Kernel clear_;
  GridKernel products_;
  GridKernel scale_and_add_;
  GridKernel step_;
};

}  // namespace quench
