#include "solvers/problem/problem.hpp"

#include <fmt/format.h>

#include "kernels/formula/calculus.hpp"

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

std::vector<Warning> Problem::warnings() const {
  const auto is_index = [](const formula::Expr& leaf) { return leaf.op() == formula::Op::kIndex; };
  std::vector<Warning> found;
  for (std::size_t stage = 1; stage < stages.size(); ++stage) {
    if (!has_new_grid(stage)) continue;
    for (const auto& [value, origin] : given_coefficients(stage)) {
      if (!depends_on(value.re + value.im, is_index)) continue;
      found.push_back(
          {origin,
           fmt::format("{} draws at each grid point, so it is another landscape on the grid of {}; "
                       "to keep one, read it from a file",
                       origin, stages[stage].origin)});
    }
  }
  return found;
}

}  // namespace quench
