// Separates a capacity into the laws of T that a CapacityTable needs.
#pragma once

#include "solvers/averaging/separation.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

struct CapacityLaws {
  CapacityTable table;          // without its amounts
  std::vector<Expr> amounts{};  // formulas of position, one for each law
};

// Gives nothing unless the capacity has a peak or a jump, and each material's is a factor of
// position times a law of T.
std::optional<CapacityLaws> capacity_laws(const Model& model);

// The temperature of a peak or a jump that `steps` could miss, in a capacity for which
// capacity_laws() gives nothing.
std::optional<double> untabulated_peak(const Model& model, const Grid& grid,
                                       CapacityTable::Steps steps);

}  // namespace quench::heat
