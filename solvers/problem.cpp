#include "solvers/problem.hpp"

namespace quench {

int Problem::usable_ranks(int offered) const {
  for (std::size_t stage = 0; stage < stages.size();) {
    const int usable = split(stage, offered).ranks();
    stage = usable < offered ? 0 : stage + 1;
    offered = usable;
  }
  return offered;
}

Domain Problem::domain_on(Backend& backend, const Communicator& ranks,
                          const TransportOptions& transport, std::size_t stage) const {
  return {backend, ranks, grid(stage), split(stage, ranks.size()), field_type(stage), transport};
}

bool Problem::runs_on(const Domain& domain, std::size_t stage) const {
  return grid(stage) == domain.grid() && split(stage, domain.ranks().size()) == domain.split() &&
         field_type(stage).complex == domain.field_type().complex;
}

}  // namespace quench
