#include "solvers/faults.hpp"

#include <fmt/core.h>

#include <algorithm>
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
  std::vector<Fault> possible;
  std::ranges::copy_if(faults, std::back_inserter(possible),
                       [](const Fault& fault) { return !fault.where.is(0); });
  for (std::size_t first = 0; first < possible.size(); first += kMaxReductions) {
    PointwiseSpec spec = domain.pointwise();
    for (std::size_t i = first; i < std::min(possible.size(), first + kMaxReductions); ++i) {
      spec.reductions.push_back({Fold::kMin, select(locate(possible[i].where), place, kNowhere)});
    }
    const std::unique_ptr<Operation> lowest = domain.backend().prepare(spec);
    lowest->run({block, views, clock});
    const std::vector<double> places =
        domain.ranks().fold(lowest->totals(), folds_of(spec.reductions));
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (places[i] == kNowhere) continue;
      const auto found = static_cast<Index>(places[i]);
      return fmt::format("{} at {}, t = {:g}", possible[first + i].what,
                         grid.describe_point({found % nx, found / nx % ny, found / nx / ny}),
                         clock[kTime]);
    }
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
  return search(domain, faults, clock, domain.block(Layout::kHome),
                state.views(domain, Layout::kHome));
}

}  // namespace quench
