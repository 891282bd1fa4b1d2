// A family of a kernel's scalar arguments, of which each member of a batch has its own values. A
// batch of one passes them as plain scalars. A larger one keeps them in an array on the device.
#pragma once

#include "solvers/exec/bindings.hpp"
#include "solvers/fields/domain.hpp"

namespace quench {

class MemberScalars {
 public:
  MemberScalars(Domain& domain, const ScalarArg& family, Index count = 1)
      : domain_(&domain), family_(family), count_(count), values_(count * domain.members()) {}

  // The formula that reads one of the scalars.
  Expr operator[](Index which) const;

  double& value(Index member, Index which = 0) { return values_[member * count_ + which]; }

  // Binds the values as they now are. Earlier bindings of this family no longer hold.
  Bindings bindings();
  // Sets the values first, for one member after another.
  Bindings bindings(std::span<const double> values);

 private:
  Domain* domain_;
  ScalarArg family_;
  Index count_;
  std::vector<double> values_;
  Buffer on_device_;
};

}  // namespace quench
