#include "solvers/integrators/compensated_sum.hpp"

#include <algorithm>

#include "solvers/exec/grid_kernel.hpp"

namespace quench {

CompensatedSum compensated_sum(const formula::Value& field, const formula::Value& increment) {
  // The rounding is spelt out, because the CPU computes in double until it stores.
  const formula::Value sum = (field + increment).each_part([](const formula::Expr& part) {
    return formula::Expr::apply(formula::Op::kToSingle, part);
  });
  return {sum, increment - (sum - field)};
}

Remainders::Remainders(Domain& domain, FieldSet fields) : fields_(std::move(fields)) {
  if (!is_compensated(domain.precision())) return;
  arrays_ = domain.make_fields_like(fields_);
  set_to_zero(domain, pointers(arrays_));
}

RestartState Remainders::added_to(RestartState state) {
  if (arrays_.empty()) return state;
  RestartState own;
  for (const auto& [name, field] : state.fields) {
    const auto number = std::ranges::find(fields_, field) - fields_.begin();
    own.fields[name + std::string(kRemainderSuffix)] = &arrays_.at(number);
  }
  return state.add(std::move(own));
}

}  // namespace quench
