#include "solvers/stage/output_kernel.hpp"

#include <limits>

namespace quench {

namespace {

constexpr ArgName kOutput{"output"};
constexpr ResultName kLargest{"largest"};

bool fits_single(double largest) {
  using Single = std::numeric_limits<float>;
  return largest == 0 || (largest >= Single::min() && largest <= Single::max());
}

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
  const ByMember<double> all = find_largest_->run_on(block, bindings).local_results().all(kLargest);
  const auto unfit = std::ranges::find_if_not(all, fits_single);
  return unfit != all.end() ? *unfit : all.front();
}

void OutputKernel::fit(double largest) {
  type_ = {value_.complex, fits_single(largest) ? wanted_ : Precision::kDouble};
  writers_.try_emplace(type_.precision, *domain_,
                       KernelSpec{"output", {{{kOutput, type_}, value_}}});
}

void OutputKernel::write(const Block& chunk, const Bindings& bindings, std::byte* host) {
  const View dense = PaddedBox{chunk.count}.view(host, type_, domain_->members());
  writers_.at(type_.precision).run_on(chunk, {{ArrayArg{kOutput, type_}, dense}, bindings});
  domain_->backend().synchronize();
}

}  // namespace quench
