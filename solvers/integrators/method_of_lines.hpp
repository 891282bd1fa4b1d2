// Rk4 or Etdrk4 as a TimeIntegrator. Between steps, both keep nothing but the fields at the points
// and, in single precision, their remainders.
#pragma once

#include <functional>

#include "solvers/integrators/compensated_sum.hpp"
#include "solvers/integrators/stability_limit.hpp"

namespace quench {

class MethodOfLines final : public TimeIntegrator {
 public:
  using Advance = std::function<void(const FieldSet& u, const FieldSet& remainders,
                                     const Steps& steps, Index count)>;

  MethodOfLines(Domain& domain, const Stage& stage, FieldSet fields, const Expr& fastest_rate,
                Advance advance)
      : fields_(std::move(fields)),
        remainders_(domain, fields_),
        stability_(domain, stage, stage.evolves() ? fastest_rate : 0, fields_),
        advance_(std::move(advance)) {}

  [[nodiscard]] int order() const override { return 4; }
  [[nodiscard]] const FieldSet& state_fields() const override { return fields_; }
  FieldSet carried_fields() override {
    FieldSet all = fields_;
    std::ranges::copy(remainders_.fields(), std::back_inserter(all));
    return all;
  }
  void take(const Steps& steps, Index count) override {
    advance_(fields_, remainders_.fields(), steps, count);
  }
  StepLimit limit(const Steps& next, double wanted) override {
    return stability_.measure(next, wanted);
  }

  // Whether the next step is beyond the stability limit.
  ByMember<bool> are_unstable(const Steps& next) {
    const ByMember<double> stable = stability_.stable_dt(next.clock());
    return for_members(std::ssize(stable),
                       [&](Index member) { return next.dt() > stable[member]; });
  }

  // `named_fields` must list the fields.
  RestartState restart_state(RestartState named_fields) {
    return remainders_.added_to(std::move(named_fields)).add(stability_.restart_state());
  }

 private:
  FieldSet fields_;
  Remainders remainders_;
  StabilityLimit stability_;
  Advance advance_;
};

}  // namespace quench
