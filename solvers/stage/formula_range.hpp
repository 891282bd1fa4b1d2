// What the host can tell of a stage's formulas over its whole box, without any field.
#pragma once

#include "kernels/formula/bounds.hpp"
#include "solvers/stage/stage.hpp"
#include "solvers/stage/variants.hpp"

namespace quench {

// The real part of each formula, and then the imaginary part of each that has one.
std::vector<Expr> parts_of(std::span<const Formula> formulas);

// Whether any of the formulas has a random draw of its own at each point.
bool draws_at_each_point(std::span<const Expr> formulas);

// Whether a formula has no jump within the box at the stage's start. Draws and arrays have many.
bool is_continuous(const Expr& formula, const Stage& stage);

// The bounds between two times of the stage. They hold for any state.
formula::Interval range_in_box(const Expr& formula, const Stage& stage, double from, double to);

// range_in_box() of some formulas, as each member of a batch has them, prepared once.
class MemberRanges {
 public:
  using Parts = std::function<std::vector<Expr>(std::vector<Expr> own)>;

  // `parts` picks what is bounded from a member's own formulas. The stage must outlive the ranges.
  MemberRanges(std::span<const Expr> formulas, const Stage& stage,
               const Parts& parts = std::identity());

  std::span<const formula::Interval> operator()(Index member, double from, double to);

 private:
  struct OfVariant {
    Bounds bounds;
    std::vector<formula::Interval> ranges;
    std::optional<std::pair<double, double>> times{};  // for which the ranges hold
  };

  const Stage& stage_;
  Variants variants_;
  std::vector<OfVariant> of_variants_;
};

// Tells whether every part of some formulas that depends on time alone keeps its value between two
// times of the stage, as min(t, 1) does after 1.
class TimeIndependence {
 public:
  TimeIndependence(std::span<const Expr> formulas, const Stage& stage);

  bool holds(Index member, double from, double to);

 private:
  MemberRanges ranges_;
};

// Returns the formulas that depend on a scalar, such as the time.
std::vector<Expr> with_scalars(std::span<const Expr> formulas);

}  // namespace quench
