#include "solvers/stage/formula_range.hpp"

#include <algorithm>

namespace quench {
namespace {

Bounds::Box whole_box(const Stage& stage, double from, double to) {
  return [&stage, from, to](const Expr& leaf) -> formula::Interval {
    const auto axis = static_cast<int>(leaf.leaf().id);
    if (leaf.op() == Op::kCoordinate) return {stage.grid.lower[axis], stage.grid.upper[axis]};
    if (leaf.op() == Op::kIndex) return {0, static_cast<double>(stage.grid.points[axis] - 1)};
    if (kTime.is(leaf)) return {stage.start + from, stage.start + to};
    if (kStageTime.is(leaf)) return {from, to};
    return formula::Interval::all();
  };
}

std::vector<Expr> parts_of_time_alone(const std::vector<Expr>& formulas) {
  std::vector<Expr> of_time;
  Rewriter collect([&](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().scalars) return node;
    if (!node.uses().uniform()) return std::nullopt;
    return of_time.emplace_back(node);
  });
  for (const Expr& formula : formulas) collect(formula);
  return of_time;
}

}  // namespace

std::vector<Expr> parts_of(std::span<const Formula> formulas) {
  std::vector<Expr> parts;
  for (const Formula& formula : formulas) parts.push_back(formula.value.re);
  for (const Formula& formula : formulas) {
    if (!formula.value.im.is(0)) parts.push_back(formula.value.im);
  }
  return parts;
}

bool draws_at_each_point(std::span<const Expr> formulas) {
  return std::ranges::any_of(formula::post_order(formulas), [](const Expr& node) {
    return node.op() == Op::kDraw || node.op() == Op::kWhiteNoise;
  });
}

bool is_continuous(const Expr& formula, const Stage& stage) {
  return !draws_at_each_point({&formula, 1}) &&
         Bounds(formula)(whole_box(stage, 0, 0)).switching != formula::Switching::kJump;
}

formula::Interval range_in_box(const Expr& formula, const Stage& stage, double from, double to) {
  return Bounds(formula)(whole_box(stage, from, to)).range;
}

MemberRanges::MemberRanges(std::span<const Expr> formulas, const Stage& stage, const Parts& parts)
    : stage_(stage), variants_(formulas) {
  for (const Index member : variants_.first_members()) {
    const std::vector<Expr> own = parts(as_in_member(formulas, member));
    of_variants_.push_back({Bounds(own), std::vector<formula::Interval>(own.size())});
  }
}

std::span<const formula::Interval> MemberRanges::operator()(Index member, double from, double to) {
  auto& [bounds, ranges, times] = of_variants_[variants_.of(member)];
  if (ranges.empty() || times == std::pair(from, to)) return ranges;
  times = {from, to};
  bounds(whole_box(stage_, from, to));
  for (std::size_t i = 0; i < ranges.size(); ++i) ranges[i] = bounds[i].range;
  return ranges;
}

TimeIndependence::TimeIndependence(std::span<const Expr> formulas, const Stage& stage)
    : ranges_(with_scalars(formulas), stage, parts_of_time_alone) {}

bool TimeIndependence::holds(Index member, double from, double to) {
  return std::ranges::all_of(ranges_(member, from, to), &formula::Interval::is_point);
}

std::vector<Expr> with_scalars(std::span<const Expr> formulas) {
  std::vector<Expr> found;
  std::ranges::copy_if(formulas, std::back_inserter(found),
                       [](const Expr& formula) { return formula.uses().scalars; });
  return found;
}

}  // namespace quench
