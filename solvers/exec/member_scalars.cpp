#include "solvers/exec/member_scalars.hpp"

#include <algorithm>

namespace quench {

Expr MemberScalars::operator[](Index which) const {
  if (domain_->members() == 1) return family_[which];
  return ArrayArg::device_scalar(family_.name.text)[which].re();
}

Bindings MemberScalars::bindings() {
  if (domain_->members() == 1) return {family_, values_};
  constexpr Index kBytes = sizeof(double);
  const std::span bytes = std::as_bytes(std::span(values_));
  if (!on_device_) on_device_ = domain_->backend().allocate(std::ssize(bytes));
  domain_->backend().copy(on_device_.get(), bytes.data(), std::ssize(bytes));
  Bindings all;
  for (Index which = 0; which < count_; ++which)
    all.add(ArrayArg::device_scalar(family_.name.text)[which],
            View{on_device_.get() + which * kBytes, {}, kBytes, count_});
  return all;
}

Bindings MemberScalars::bindings(std::span<const double> values) {
  if (values.size() != values_.size()) throw std::logic_error("some members lack their scalars");
  std::ranges::copy(values, values_.begin());
  return bindings();
}

}  // namespace quench
