#include "solvers/linear/vector_space.hpp"

namespace quench {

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

NamedReduction dot_y(ResultName name, const ArrayArg& x) { return sum_of(name, x.re() * kY.re()); }

// x = b x + a p and y = y - a q, with a = numerator / denominator.
KernelSpec stepping() {
  const Expr a = select(less(0, kDenominator.re()), kNumerator / kDenominator.re(), 0);
  return {"vector_step", {{kX, times_b(kX) + a * kP.re()}, {kY, kY.re() - a * kQ.re()}}};
}

}  // namespace

VectorSpace::VectorSpace(Domain& domain)
    : domain_(domain),
      clear_(domain, KernelSpec{"vector_clear", {{kX, 0.0}}, {}, domain.precision()}),
      products_(domain, KernelSpec{"vector_products", {}, {dot_y(kXy, kX), dot_y(kYy, kY)}}),
      scale_and_add_(domain, KernelSpec{"vector_scale_and_add", {{kY, kX.re() + times_b(kY)}}}),
      step_(domain, stepping()) {}

Field VectorSpace::make_vector(const PaddedBox& box) {
  const ArrayType type{kReal, domain_.precision()};
  Buffer memory = domain_.backend().allocate(box.bytes(type));
  const View view = box.view(memory.get(), type);
  return cleared({std::move(memory), type, {view, view}}, box);
}

Field VectorSpace::cleared(Field vector, const PaddedBox& box) {
  clear_.run_on(box.readable(), {kX, vector.view().narrowed({}, box.readable())});
  return vector;
}

std::pair<double, double> VectorSpace::products(Field& x, Field& y) {
  const Results sums = products_.run({{kX, x}, {kY, y}}).results();
  return {sums[kXy], sums[kYy]};
}

void VectorSpace::scale_and_add(Field& y, double b, Field& x) {
  scale_and_add_.run({{kY, y}, {kB, b}, {kX, x}});
}

void VectorSpace::step(Field& x, double b, Field& p, Field& r, Field& q, double numerator,
                       const View& denominator) {
  const Bindings vectors{{kX, x}, {kP, p}, {kY, r}, {kQ, q}};
  step_.run({vectors, {kB, b}, {kNumerator, numerator}, {kDenominator, denominator}});
}

}  // namespace quench
