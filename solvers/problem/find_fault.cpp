#include "solvers/problem/find_fault.hpp"

#include <fmt/format.h>

#include <limits>

namespace quench {

using formula::Expr;

namespace {

std::optional<std::string> search(Domain& domain, std::span<const Fault> faults, const Clock& clock,
                                  const Block& block, std::span<const View> views) {
  constexpr double kNowhere = std::numeric_limits<double>::infinity();
  const Grid& grid = domain.grid();
  const Index nx = grid.points[0];
  const Index ny = grid.points[1];
  const Expr place =
      Expr::index(0) +
      static_cast<double>(nx) * (Expr::index(1) + static_cast<double>(ny) * Expr::index(2));
  formula::Rewriter locate = grid.locator();
  std::vector<const Fault*> possible;
  std::vector<Reduction> lowest;
  for (const Fault& fault : faults) {
    if (fault.where.is(0)) continue;
    possible.push_back(&fault);
    lowest.push_back({ReduceOp::kMin, select(locate(fault.where), place, kNowhere)});
  }
  const std::vector<double> places = domain.reduce_once(lowest, {block, views, clock});
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i] == kNowhere) continue;
    const auto found = static_cast<Index>(places[i]);
    return fmt::format("{} at {}, t = {:g}", possible[i]->what,
                       grid.describe_point({found % nx, found / nx % ny, found / nx / ny}),
                       clock[kTime]);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_fault(Domain& domain, std::span<const Fault> faults,
                                      const Clock& clock, const Block& sample) {
  return search(domain, faults, clock, sample, {});
}

std::optional<std::string> find_fault(Domain& domain, std::span<const Fault> faults,
                                      const Clock& clock, const State& state) {
  return search(domain, faults, clock, domain.block(Layout::kPrimary),
                state.views(domain, Layout::kPrimary));
}

}  // namespace quench
