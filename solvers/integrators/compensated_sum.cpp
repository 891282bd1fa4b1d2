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

Remainders::Remainders(Domain& domain, int fields)
    : arrays_(domain.make_fields(count(fields, domain.precision()))) {
  if (arrays_.empty()) return;
  PointwiseSpec spec = domain.pointwise();
  spec.outputs.push_back({0, 0.0});
  GridKernel clear(domain, spec);
  for (Field& array : arrays_) clear.run({&array});
}

RestartState Remainders::added_to(RestartState memory, std::span<Field* const> fields) {
  if (arrays_.empty()) return memory;
  RestartState own;
  for (const auto& [name, field] : memory.fields) {
    const auto number = std::ranges::find(fields, field) - fields.begin();
    own.fields[name + std::string(kRemainderSuffix)] = &arrays_.at(number);
  }
  return memory.add(std::move(own));
}

}  // namespace quench
