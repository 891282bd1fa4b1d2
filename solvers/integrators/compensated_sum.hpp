// Kahan's compensated summation of a field's steps, in single precision. A float holds 300 to 3e-5,
// so a smaller step would be lost whole, however many were taken. Each field therefore has a second
// array for its remainder: what the steps so far have added, and the field has not yet taken up.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "solvers/stage/restart_state.hpp"

namespace quench {

// A checkpoint names a remainder by its field's name and this.
constexpr std::string_view kRemainderSuffix = ".remainder";

constexpr bool is_compensated(Precision precision) { return precision == Precision::kSingle; }

struct CompensatedSum {
  formula::Value sum;
  formula::Value remainder;
};

// `increment` must include the last remainder.
CompensatedSum compensated_sum(const formula::Value& field, const formula::Value& increment);

// The remainders of a stepper's fields. In double precision there are none.
class Remainders {
 public:
  static FieldCount count(FieldCount fields, Precision precision) {
    return is_compensated(precision) ? fields : FieldCount{};
  }

  // The remainders start as 0.
  Remainders(Domain& domain, FieldSet fields);

  [[nodiscard]] FieldSet fields() { return pointers(arrays_); }
  // `state` with a remainder for each of the fields, which it must list.
  [[nodiscard]] RestartState added_to(RestartState state);

 private:
  FieldSet fields_;
  std::vector<Field> arrays_;
};

}  // namespace quench
