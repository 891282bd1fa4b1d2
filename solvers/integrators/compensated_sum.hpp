// Kahan's compensated summation of a field's steps, in single precision. A float resolves 300 only
// to 3e-5, so a smaller step would be lost whole, however many were taken. Each field therefore has
// a second array for its remainder: what the steps so far have added, and the field has not yet
// taken up.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench {

// A checkpoint names a remainder by its field's name and this suffix.
constexpr std::string_view kRemainderSuffix = ".remainder";

constexpr bool is_compensated(Precision precision) { return precision == Precision::kSingle; }

struct CompensatedSum {
  Value sum;
  Value remainder;
};

// `increment` must include the last remainder.
inline CompensatedSum compensated_sum(const Value& field, const Value& increment) {
  // The rounding is spelt out, because the CPU computes in double until it stores.
  const Value sum = (field + increment).each_part([](const Expr& part) {
    return Expr::apply(Op::kToSingle, part);
  });
  return {sum, increment - (sum - field)};
}

// The remainders of a stepper's fields. In double precision there are none.
class Remainders {
 public:
  static FieldCount count(FieldCount fields, Precision precision) {
    return is_compensated(precision) ? fields : FieldCount{};
  }

  // The remainders start as 0.
  Remainders(Domain& domain, FieldSet fields) : fields_(std::move(fields)) {
    if (!is_compensated(domain.precision())) return;
    arrays_ = domain.make_fields_like(fields_);
    set_to_zero(domain, pointers(arrays_));
  }

  [[nodiscard]] FieldSet fields() { return pointers(arrays_); }
  // `state` with a remainder for each of the fields, which it must list.
  [[nodiscard]] RestartState added_to(RestartState state) {
    if (arrays_.empty()) return state;
    RestartState own;
    for (const auto& [name, field] : state.fields) {
      const auto number = std::ranges::find(fields_, field) - fields_.begin();
      own.fields[name + std::string(kRemainderSuffix)] = &arrays_.at(number);
    }
    return state.add(std::move(own));
  }

 private:
  FieldSet fields_;
  std::vector<Field> arrays_;
};

}  // namespace quench
