#include "solvers/problem/find_fault.hpp"

#include <fmt/format.h>

#include <limits>

#include "solvers/exec/kernel.hpp"

namespace quench {

std::optional<std::string> find_fault(Domain& domain, std::span<const Fault> faults,
                                      const Clock& clock, const Block& block,
                                      const Bindings& fields) {
  constexpr double kNowhere = std::numeric_limits<double>::infinity();
  const Grid& grid = domain.grid();
  const Index nx = grid.points[0];
  const Index ny = grid.points[1];
  const Expr place =
      Expr::index(0) +
      static_cast<double>(nx) * (Expr::index(1) + static_cast<double>(ny) * Expr::index(2));
  constexpr ResultName kFirstPlace{"first_place"};
  KernelSpec spec{"find_fault"};
  for (Index i = 0; i < std::ssize(faults); ++i) {
    if (!faults[i].where.is(0))
      spec.reductions.push_back(min_of(kFirstPlace[i], select(faults[i].where, place, kNowhere)));
  }
  const Results places = Kernel(domain, spec).run_on(block, {fields, clock}).results();
  for (const NamedReduction& fault : spec.reductions) {
    const double first = std::ranges::min(places.all(fault.name));
    if (first == kNowhere) continue;
    const auto found = static_cast<Index>(first);
    return fmt::format("{} at {}, t = {:g}", faults[fault.name.index].what,
                       grid.describe_point({found % nx, found / nx % ny, found / nx / ny}),
                       clock.time);
  }
  return std::nullopt;
}

}  // namespace quench
