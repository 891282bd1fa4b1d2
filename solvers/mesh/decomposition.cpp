#include "solvers/mesh/decomposition.hpp"

#include <algorithm>
#include <bit>

namespace quench {
namespace {

// A length from `least` on that has no prime factor above 5, and many factors of 2. Without those,
// a shorter line is no faster, as 1080 is not beside 1152.
Index fast_length(Index least) {
  const auto unit = std::max<Index>(
      8, static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(least))) / 32);
  for (Index length = ceil_div(least, unit) * unit;; length += unit) {
    Index rest = length;
    for (const Index prime : {2, 3, 5}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1) return length;
  }
}

}  // namespace

Decomposition Decomposition::in_slabs(const Index3& points, int offered_ranks) {
  Decomposition split(points, true);
  // Slower axes are tried first, because their slabs are longer runs of memory.
  for (const auto& [primary, transposed] : {std::pair{2, 1}, {2, 0}, {1, 0}}) {
    const Index usable = std::min({Index{offered_ranks}, points[primary], points[transposed]});
    if (usable <= split.ranks()) continue;
    split.process_grids_.fill({1, 1, 1});
    split.process_grids_[0][primary] = split.process_grids_[1][transposed] = usable;
  }
  // Where y stays whole, the sweep along it can write straight into the other layout. That pays
  // while a slab along x still gives a thread block its run of memory.
  constexpr Index kThinnestAlongX = 8;
  const Index ranks = split.ranks();
  if (split.process_grids_[0][2] > 1 && points[0] >= kThinnestAlongX * ranks)
    split.process_grids_[1] = {ranks, 1, 1};
  return split;
}

Decomposition Decomposition::in_padded_slabs(const Index3& points, int offered_ranks,
                                             AxisSet periodic, const Index3& depth) {
  const auto longest_beside = [&](int axis) {
    const auto [near, far] = other_axes(axis);
    return points[near] > points[far] ? near : far;
  };
  const auto ranks_along = [&](int axis) {
    return std::min(
        {Index{offered_ranks}, points[axis] / depth[axis], points[longest_beside(axis)]});
  };
  // The best cut uses the most ranks, and then sends the least. A cut across x leaves halos
  // scattered in memory, and the middle axis of three needs them twice as often.
  const auto merit = [&](int axis) {
    const std::array cost_of_cut{1.8, points[0] > 1 && points[2] > 1 ? 2.2 : 1.0, 1.0};
    return std::pair(ranks_along(axis), -cost_of_cut[axis] * static_cast<double>(depth[axis]) /
                                            static_cast<double>(points[axis]));
  };
  const int axis = std::ranges::max({2, 1, 0}, {}, merit);
  const Index ranks = ranks_along(axis);
  Decomposition split(points, true);
  if (ranks < 2) return split;
  split.process_grids_[0][axis] = split.process_grids_[1][longest_beside(axis)] = ranks;
  const Index length = fast_length(ceil_div(points[axis], ranks) + 2 * depth[axis]);
  split.padding_ = {axis, (periodic & axis_bit(axis)) != 0, depth[axis], length};
  split.halo_[axis] = ceil_div(length - points[axis] / ranks, 2);
  return split;
}

Decomposition Decomposition::in_blocks(const Index3& points, int offered_ranks, AxisSet periodic,
                                       const Index3& least_halo) {
  const Index thinnest = std::max(Index{kDeepestHalo}, std::ranges::max(least_halo));
  const auto most = [&](int axis, Index ranks) {
    return std::clamp(points[axis] / thinnest, Index{1}, ranks);
  };
  // The best split uses the most ranks, and then cuts the least area. A cut across x costs more,
  // because it leaves halos scattered in memory.
  const auto merit = [&](const Index3& parts) {
    constexpr std::array kCostOfCut{1.8, 1.1, 1.0};
    double cost = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      cost += kCostOfCut[axis] * static_cast<double>(parts[axis] - 1) /
              static_cast<double>(points[axis]);
    }
    return std::pair(parts[0] * parts[1] * parts[2], -cost);
  };
  Index3 best{1, 1, 1};
  for (Index x = 1; x <= most(0, offered_ranks); ++x) {
    for (Index y = 1; y <= most(1, offered_ranks / x); ++y) {
      const Index3 parts{x, y, most(2, offered_ranks / x / y)};
      if (merit(parts) > merit(best)) best = parts;
    }
  }
  Decomposition split(points, false);
  split.process_grids_.fill(best);
  for (int axis = 0; axis < kAxes; ++axis) {
    const bool has_neighbours = best[axis] > 1 || (periodic & axis_bit(axis)) != 0;
    if (points[axis] > 1) split.halo_[axis] = has_neighbours ? kDeepestHalo : 1;
    split.halo_[axis] = std::max(split.halo_[axis], least_halo[axis]);
  }
  return split;
}

Index3 Decomposition::place_of(int rank, Layout layout) const {
  const Index3& along = process_grid(layout);
  return {rank % along[0], rank / along[0] % along[1], rank / along[0] / along[1]};
}

int Decomposition::split_axis(Layout layout) const {
  return static_cast<int>(std::ranges::max_element(process_grid(layout)) -
                          process_grid(layout).begin());
}

Block Decomposition::block(Layout layout, int rank) const {
  const Index3 place = place_of(rank, layout);
  Block part;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index share = points_[axis] / process_grid(layout)[axis];
    const Index left_over = points_[axis] % process_grid(layout)[axis];
    part = part.slice(axis, place[axis] * share + std::min(place[axis], left_over),
                      share + (place[axis] < left_over ? 1 : 0));
  }
  return part;
}

std::optional<int> Decomposition::slab_beside(int rank, int side) const {
  const int next = side == 0 ? rank - 1 : rank + 1;
  if ((next < 0 || next == ranks()) && !padding_.value().is_periodic) return std::nullopt;
  return (next + ranks()) % ranks();
}

// The first rank sends most, as its slabs are the thickest. It keeps the points that lie in its
// slabs of both layouts.
Index Decomposition::points_in_transpose() const {
  const Block primary = block(Layout::kPrimary, 0);
  const Block transposed = block(Layout::kTransposed, 0);
  Block kept;
  std::ranges::transform(primary.count, transposed.count, kept.count.begin(), std::ranges::min);
  return (primary.points() + transposed.points()) / 2 - kept.points();
}

Index Decomposition::points_in_halos() const {
  if (!padding_) return 0;
  const Index sides = ranks() == 2 && !padding_->is_periodic ? 1 : 2;
  return sides * block(Layout::kPrimary, 0).slice(padding_->axis, 0, padding_->depth).points();
}

Index Decomposition::bytes(const ArrayType& type) const {
  return std::max(bytes(type, Layout::kPrimary), bytes(type, Layout::kTransposed));
}

std::optional<Layout> Decomposition::layout_for(int axis) const {
  for (const Layout layout : {Layout::kPrimary, Layout::kTransposed}) {
    if (process_grid(layout)[axis] > 1) return other(layout);
  }
  return std::nullopt;
}

}  // namespace quench
