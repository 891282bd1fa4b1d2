#include "io/deck/low_pass.hpp"

#include <numbers>

#include "kernels/cpu/backend.hpp"

namespace quench::io {

formula::LookupTable low_pass_filtered(const Expr& formula, const Index3& points,
                                       const std::array<double, kAxes>& lengths, double k_max) {
  constexpr double kRounding = 1e-14;
  const Block whole{.count = points};
  const ArrayType complex;
  const ArrayType real{.complex = false};
  const std::unique_ptr<Backend> host = cpu::make_backend(FftChoice::kAuto);
  const Buffer work = host->allocate(complex.bytes(points));
  formula::LookupTable table{points, std::vector<double>(whole.points())};
  const std::array views{
      View::dense(work.get(), complex, points),
      View::dense(reinterpret_cast<std::byte*>(table.values.data()), real, points)};
  const auto map = [&](int slot, const Value& value) {
    host->prepare(PointwiseSpec{.arrays = {complex, real}, .outputs = {{slot, value}}})
        ->run({whole, views, {}});
  };
  const auto transform = [&](SweepSpec::Step::Kind direction) {
    for (int axis = 0; axis < kAxes; ++axis) {
      SweepSpec sweep{.axis = axis, .length = points[axis], .arrays = {complex}, .steps = {}};
      sweep.breadth = points[other_axes(axis)[0]];
      if (points[axis] > 1)
        host->prepare(sweep.load(0).add({direction}).store(0))->run({whole, views, {}});
    }
  };

  Expr k2 = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Expr waves =
        min(Expr::index(axis), static_cast<double>(points[axis]) - Expr::index(axis));
    k2 = k2 + square(waves * (2 * std::numbers::pi / lengths[axis]));
  }
  const Value field = Value::load(0, complex);
  map(0, formula);
  transform(SweepSpec::Step::Kind::kForward);
  map(0, select(less(k_max * k_max * (1 + kRounding), k2), Value(0), field));
  transform(SweepSpec::Step::Kind::kInverse);
  map(1, field.re / static_cast<double>(whole.points()));
  return table;
}

}  // namespace quench::io
