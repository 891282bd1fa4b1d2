// Whether a stage that is under way can take more memory than it began with.
#pragma once

#include "solvers/fields/domain.hpp"

namespace quench {

// Collective. Whether every rank can allocate so many more bytes.
inline bool has_room_for(const Domain& domain, Index bytes) {
  constexpr Index kHeadroom = Index{256} << 20;
  const int sharers = domain.backend().is_gpu() ? 1 : domain.ranks().on_this_node().size();
  const bool fits = sharers * bytes + kHeadroom <= domain.backend().available_bytes();
  return domain.ranks().allreduce(fits ? 1 : 0, ReduceOp::kMin) != 0;
}

}  // namespace quench
