#include "solvers/stage/output_kernel.hpp"

#include <limits>

namespace quench {

OutputKernel::OutputKernel(Backend& backend, PointwiseSpec spec)
    : backend_(&backend), spec_(std::move(spec)), wanted_(type().precision) {
  fit(0);
  if (wanted_ == Precision::kDouble) return;
  const formula::Value& value = spec_.outputs.front().value;
  const formula::Expr size = max(abs(formula::Value(value.re)), abs(formula::Value(value.im)));
  find_largest_ = backend.prepare(PointwiseSpec{
      .arrays = spec_.arrays, .reductions = {{ReduceOp::kMax, select(non_finite(size), 0, size)}}});
}

double OutputKernel::largest(const Launch& launch) {
  if (!find_largest_ || launch.block.points() == 0) return 0;
  find_largest_->run(launch);
  return find_largest_->results().front();
}

void OutputKernel::fit(double largest) {
  using Single = std::numeric_limits<float>;
  const bool fits = largest == 0 || (largest >= Single::min() && largest <= Single::max());
  const Precision precision = fits ? wanted_ : Precision::kDouble;
  spec_.arrays[spec_.outputs.front().slot].precision = precision;
  if (!maps_.contains(precision)) maps_[precision] = backend_->prepare(spec_);
}

}  // namespace quench
