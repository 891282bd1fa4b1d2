// Formulas of position on the host: their values, their bounds, and the places where they jump.
//
// A jump that depends on one coordinate alone is a plane, whose place is found once, to rounding.
// Any other is called curved, and is found where a line crosses it.
#pragma once

#include <memory>
#include <span>

#include "kernels/formula/bounds.hpp"
#include "solvers/averaging/cell_boxes.hpp"

namespace quench {

// Several formulas, its roots, that are evaluated together. Each thread needs its own copy.
class SpatialFormula {
 public:
  // Jumps closer than this share of a box to its face count as lying on that face.
  static constexpr double kSliver = 1e-9;

  // A place along a segment where the formulas may jump.
  struct Crossing {
    double at;       // as a fraction of the segment
    int plane = -1;  // the axis of a plane
    int level = -1;  // or the comparison whose two sides are equal there, if that is known
  };

  // Leaves other than coordinates count as 0, and as unbounded.
  SpatialFormula(std::vector<Expr> roots, const CellBoxes& cells);

  [[nodiscard]] const CellBoxes& cells() const { return *cells_; }
  [[nodiscard]] AxisSet axes() const { return axes_; }
  // The axes on which the curved jumps depend.
  [[nodiscard]] AxisSet curved_axes() const { return curved_axes_; }
  // Whether some curved jump is extruded along that axis.
  [[nodiscard]] bool has_curve_along(int axis) const;

  // Evaluates every root, and returns the first.
  double at(const Point& point);
  [[nodiscard]] double operator[](std::size_t root) const { return values_[root]; }
  // Bounds the first root within the box, whose faces are left out. It jumps if any root does.
  formula::Enclosure over(const Box& box);
  bool jumps_in(const Box& box) { return over(box).switching == formula::Switching::kJump; }

  // The axes on which the curved jumps within the box depend.
  AxisSet curved_axes_in(const Box& box);

  // Whether any jump may lie within a cell, and not only on the cells' faces.
  bool cuts_cells();
  // How often cells must be halved, up to `most`, for some thousands of pieces to meet the curved
  // jumps. So a small disc is followed as closely as a large one, which needs no halving.
  int halvings_for_curves(int most);

  // Whether a plane may lie within the span, or at its upper end.
  [[nodiscard]] bool has_plane_in(int axis, Interval span) const;
  // The box cut at the planes.
  [[nodiscard]] std::vector<Box> cut_at_planes(const Box& box) const;
  // The places where a segment may cross a jump, in rising order. A crossing need not change any
  // root.
  std::vector<Crossing> crossings(const Point& from, const Point& to);
  // The ends of the pieces into which the jumps cut a segment: the crossings, and then its own end.
  std::vector<Crossing> ends_of_pieces(const Point& from, const Point& to);
  // The unit normal of the jump at a crossing, which points the same way as the segment.
  Point normal_at(const Crossing& crossing, const Point& from, const Point& to);
  // The axis that is most nearly normal to a curved jump in the box.
  int axis_across(const Box& box);

  // A copy for use within the box. If the formulas are long, it lacks the comparisons that are
  // decided throughout the box.
  SpatialFormula restricted_to(const Box& box);
  void restrict_to(const Box& box) { *this = restricted_to(box); }
  [[nodiscard]] bool is_long() const { return jumps_.size() >= 24; }
  // A box outside which the first root is 0.
  Box support();

 private:
  struct Planes {
    std::array<std::vector<double>, kAxes> all;
    std::array<std::vector<double>, kAxes> within_cells;
    bool are_complete = true;
  };

  static std::function<double(const Expr&)> coordinates_at(const Point& point);
  [[nodiscard]] std::span<const double> planes_within(int axis, Interval span) const;
  void evaluate_levels(const Point& point, std::vector<double>& levels);
  double root_of(int level, const Point& from, const Point& to, Interval span, Interval values);
  void add_curved_crossings(const Point& from, const Point& to, Interval span,
                            std::vector<Crossing>& found);
  bool is_curved_in(const Box& box) { return curved_axes_in(box) != 0; }

  const CellBoxes* cells_;
  std::vector<Expr> roots_;
  std::shared_ptr<const Planes> planes_;
  std::vector<Expr> curves_;  // the nodes that may jump along a curve
  std::vector<Expr> jumps_;   // those, and then all others that may jump
  AxisSet axes_ = 0;
  AxisSet curved_axes_ = 0;
  formula::PointValues values_;
  formula::PointValues levels_;  // for each curve, a function that changes sign on it, or 0
  Bounds bounds_;                // of the roots, and then of the jumps
};

// Calls visit(worker, cell) for the cells of a block, but skips any part of it for which
// is_wanted(worker, part) fails. A worker whose formulas are long is restricted to ever smaller
// parts of the block, each with a margin of two cells along `margin`.
template <class Worker, class Test, class Visit>
// NOLINTNEXTLINE(misc-no-recursion): once for each halving
void for_each_cell(Worker& worker, const CellBoxes& cells, const Block& block, AxisSet margin,
                   const Test& is_wanted, const Visit& visit) {
  if (!is_wanted(worker, block)) return;
  if (block.points() == 1) {
    visit(worker, block.first);
    return;
  }
  for (const Block& half : halves_of(block)) {
    std::optional<Worker> restricted;
    if (worker.is_long()) {
      const Block around = widened(half, margin, 2);
      if (!cells.crosses_seam(around)) restricted.emplace(worker).restrict_to(cells.box_of(around));
    }
    for_each_cell(restricted ? *restricted : worker, cells, half, margin, is_wanted, visit);
  }
}

template <class Worker, class Visit>
void for_each_cell(Worker& worker, const CellBoxes& cells, const Block& block, AxisSet margin,
                   const Visit& visit) {
  const auto everywhere = [](Worker& /*worker*/, const Block& /*part*/) { return true; };
  for_each_cell(worker, cells, block, margin, everywhere, visit);
}

// Whether a node can jump where its arguments do not.
bool can_jump(const Expr& node);

}  // namespace quench
