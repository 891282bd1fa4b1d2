// The grid as finite volumes, and formulas placed in them.
#pragma once

#include "solvers/fields/domain.hpp"
#include "solvers/heat/model.hpp"

namespace quench::heat {

// Where every pass finds the fields that the heat balance reads. The slots between are free.
enum Slot : std::uint8_t { kState = 0, kPeak = 14, kArea = 15, kSlots = 16 };

class Cells {
 public:
  Cells(const Grid& grid, const Boundaries& boundaries);

  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] AxisSet periodic() const { return periodic_; }
  [[nodiscard]] bool has_box_face(int face) const;

  // A deck's formula at the cell's centre, or that far from it. The result is of the point's index,
  // and repeats beyond a periodic seam, so it may be shifted and tabulated in halos.
  [[nodiscard]] formula::Expr at_centre(const formula::Expr& expr) const { return centre_(expr); }
  [[nodiscard]] formula::Expr displaced(const formula::Expr& expr,
                                        const std::array<formula::Expr, kAxes>& by) const;
  [[nodiscard]] formula::Expr on_box_face(const formula::Expr& expr, int face,
                                          const std::array<formula::Expr, kAxes>& by = {}) const;

  // 1 in the cells that touch a face of the box, unless it is periodic.
  [[nodiscard]] const formula::Expr& edge(int face) const { return edges_.at(face); }
  // 1 where a cell of `mask` meets one outside it on that side.
  [[nodiscard]] formula::Expr exposure(const formula::Expr& mask, int side) const;

 private:
  [[nodiscard]] formula::Rewriter placing(std::array<formula::Expr, kAxes> position) const;

  Grid grid_;
  AxisSet periodic_;
  std::array<formula::Expr, kAxes> index_;
  std::array<formula::Expr, kAxes> position_;
  std::array<formula::Expr, kSurface> edges_;
  mutable formula::Rewriter centre_;  // kept, so that equal formulas stay one formula
};

// `expr` with one of the deck's fields replaced.
formula::Expr with(const formula::Expr& expr, VariableId field, const formula::Expr& value);
bool uses(const formula::Expr& expr, VariableId field);

// The same at all times and in all states.
bool is_static(const formula::Expr& expr);

// -d expr / dT, or 0 where that is not finite, as for a root at 0.
formula::Expr fall_with_temperature(const formula::Expr& expr);

}  // namespace quench::heat
