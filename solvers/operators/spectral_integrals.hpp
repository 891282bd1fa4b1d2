// The rounds of Integrals whose terms take their operators by transforms.
#pragma once

#include "solvers/fields/field_pool.hpp"
#include "solvers/stage/integrals.hpp"

namespace quench {

// The rounds overwrite the first fields of the family kDerived, which must be bound.
Integrals::MakeRound sums_by_transforms(Domain& domain, const Boundaries& boundaries);

// How many fields that takes.
FieldCount fields_for_transforms(const Integrals& integrals, const Grid& grid,
                                 const Boundaries& boundaries);

}  // namespace quench
