#include "solvers/linear/vector_space.hpp"

namespace quench {

using formula::Expr;

namespace {

constexpr ArrayArg kX = ArrayArg::field("x", kReal);
constexpr ArrayArg kY = ArrayArg::field("y", kReal);
constexpr ArrayArg kP = ArrayArg::field("p", kReal);
constexpr ArrayArg kQ = ArrayArg::field("q", kReal);
constexpr ArrayArg kDenominator = ArrayArg::device_scalar("denominator");
constexpr ScalarArg kNumerator{"numerator"};
constexpr ScalarArg kB{"b"};
constexpr ResultName kXy{"x_y"};
constexpr ResultName kYy{"y_y"};

// b times the array, which is exactly 0 for b = 0 even if the array is not finite.
Expr times_b(const ArrayArg& array) { return select(kB, kB * array.re(), 0); }

KernelSpec stepping() {
  const Expr a = select(less(0, kDenominator.re()), kNumerator / kDenominator.re(), 0);
  return {"vector_step", {{kX, times_b(kX) + a * kP.re()}, {kY, kY.re() - a * kQ.re()}}};
}

}  // namespace

VectorSpace::VectorSpace(Domain& domain)
    : domain_(domain),
      clear_(domain, KernelSpec{"vector_clear", {{kX, 0.0}}, {}, domain.precision()}),
      products_(domain,
                KernelSpec{"vector_products",
                           {},
                           {sum_of(kXy, kX.re() * kY.re()), sum_of(kYy, kY.re() * kY.re())}}),
      scale_and_add_(domain, KernelSpec{"vector_scale_and_add", {{kY, kX.re() + times_b(kY)}}}),
      step_(domain, stepping()) {}

Field VectorSpace::make_vector() {
  Field vector = domain_.make_field(kReal);
  clear(vector.view(), domain_.box());
  return vector;
}

void VectorSpace::clear(const View& array, const PaddedBox& box) {
  clear_.run_on(box.readable(), {kX, array.narrowed({}, box.readable())});
}

VectorSpace::Products VectorSpace::products(Field& x, Field& y) {
  const Results sums = products_.run({{kX, x}, {kY, y}}).results();
  return {sums[kXy], sums[kYy]};
}

void VectorSpace::scale_and_add(Field& y, double b, Field& x) {
  scale_and_add_.run({{kY, y}, {kB, b}, {kX, x}});
}

void VectorSpace::step(Field& x, double b, Field& p, Field& r, Field& q, double numerator,
                       const View& denominator) {
  step_.run({{kX, x},
             {kB, b},
             {kP, p},
             {kY, r},
             {kQ, q},
             {kNumerator, numerator},
             {kDenominator, denominator}});
}

}  // namespace quench
