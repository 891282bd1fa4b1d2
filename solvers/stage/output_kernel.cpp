#include "solvers/stage/output_kernel.hpp"

#include <limits>

namespace quench {

namespace {

constexpr ArgName kOutput{"output"};
constexpr ResultName kLargest{"largest"};

}  // namespace

OutputKernel::OutputKernel(Domain& domain, Value value, Precision wanted)
    : domain_(&domain), value_(std::move(value)), wanted_(wanted) {
  fit(0);
  if (wanted_ == Precision::kDouble) return;
  const Expr size = max(abs(Value(value_.re)), abs(Value(value_.im)));
  find_largest_.emplace(
      domain,
      KernelSpec{"output_range", {}, {max_of(kLargest, select(non_finite(size), 0, size))}});
}

double OutputKernel::largest(const Block& block, const Bindings& bindings) {
  if (!find_largest_ || block.points() == 0) return 0;
  return find_largest_->run_on(block, bindings).local_results()[kLargest];
}

void OutputKernel::fit(double largest) {
  using Single = std::numeric_limits<float>;
  const bool fits = largest == 0 || (largest >= Single::min() && largest <= Single::max());
  type_ = {value_.complex, fits ? wanted_ : Precision::kDouble};
  writers_.try_emplace(type_.precision, *domain_,
                       KernelSpec{"output", {{{kOutput, type_}, value_}}});
}

void OutputKernel::write(const Block& chunk, const Bindings& bindings, std::byte* host) {
  writers_.at(type_.precision)
      .run_on(chunk, {{ArrayArg{kOutput, type_}, View::dense(host, type_, chunk.count)}, bindings});
  domain_->backend().synchronize();
}

}  // namespace quench
