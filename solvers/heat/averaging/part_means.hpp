// The means of formulas of position over the solid in each cell. What lies in a cell whose centre
// is outside the solid goes to the nearest cells that have a temperature, so none of it is lost.
#pragma once

#include <map>

#include "solvers/averaging/quadrature.hpp"
#include "solvers/heat/averaging/lumping.hpp"

namespace quench::heat {

// The solid, as the two formulas of Model::shape and Model::inside.
struct Solid {
  Expr shape = 1;
  Expr part = 1;
  // If the conduction is given, a cut cell shares its content with its neighbours; see lumping.hpp.
  std::optional<Conduction> conduction{};

  // The solid at a face of the box, for the cells that touch it.
  [[nodiscard]] Solid on_face(const Grid& grid, int face) const;
};

// `formula` with one coordinate fixed.
Expr with_coordinate(const Expr& formula, int axis, double position);

// Which cells of a block have a temperature. It evaluates each cell when it is first asked for.
class PartCells {
 public:
  // The block may reach beyond the grid.
  PartCells(SpatialFormula part, const Block& block)
      : part_(std::move(part)), block_(block), known_(block.points(), kUnknown) {}

  bool has(const Index3& cell);

 private:
  static constexpr signed char kUnknown = -1;

  SpatialFormula part_;
  Block block_;
  std::vector<signed char> known_;
};

// The share of a cell's amounts that belongs to the rank with that block. Along the axes that are
// not among `axes`, the cell stands for all of the block's.
double share_in_block(const CellBoxes& cells, const Block& own, AxisSet axes, const Index3& cell);

class PartMeans {
 public:
  struct Mean {
    Expr value;  // a formula of the point's index, per volume of the cell
    // The magnitude of the integral over those of this rank's cells that have no cell of the part
    // beside them.
    double lost = 0;
  };

  // The means hold in the block `own` and in its halos.
  PartMeans(CellBoxes cells, const Block& own) : cells_(std::move(cells)), own_(own) {}
  PartMeans(const PartMeans&) = delete;
  PartMeans& operator=(const PartMeans&) = delete;
  ~PartMeans() = default;

  [[nodiscard]] const CellBoxes& cells() const { return cells_; }
  [[nodiscard]] const Block& own() const { return own_; }

  // The mean of `support` times `profile`, or nothing if the values at the centres will do.
  std::optional<Mean> of(const Expr& support, const Expr& profile, const Solid& solid);

  // The solid's share of the plane through each centre that is normal to an axis.
  [[nodiscard]] Expr section(const Solid& solid, int axis) const;

  // Means are kept from stage to stage. This drops those that the last stage did not ask for.
  void begin_stage();

 private:
  using Key = std::array<const void*, 4>;
  struct Entry {
    std::array<Expr, 4> formulas;
    std::optional<Mean> mean;
  };

  [[nodiscard]] std::optional<Mean> work_out(const Expr& support, const Expr& profile,
                                             const Solid& solid, AxisSet flat = 0) const;

  CellBoxes cells_;
  Block own_;
  Rewriter merge_ = formula::merger();
  std::map<Key, Entry> known_;
  std::map<Key, Entry> earlier_;
};

}  // namespace quench::heat
