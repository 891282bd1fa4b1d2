// Integrates the resistivity along lines between the centres of two cells.
//
// Several lines conduct in parallel, unless that would let heat round a barrier: a cell has one
// temperature, so a line on the far side of a layer from its centre would bridge the layer. Where a
// curved jump is not parallel to the lines, the one through the centres therefore stands for all,
// apart from the slices that planes cut along an axis on which the curve does not depend.
#pragma once

#include "solvers/averaging/separation.hpp"
#include "solvers/heat/averaging/part_means.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// The halves of the cells on either side of a cell's lower face. A wall has only one.
std::vector<Box> halves_beside(const CellBoxes& cells, Index3 cell, int axis);
// The segment along an axis through a half cell, at the place of `line` along the other axes.
std::array<Point, 2> segment_through(const Box& half, int axis, const Point& line);
// Whether a jump may lie within the block's cells, or on the faces below them.
bool jumps_near(SpatialFormula& formula, const Block& block, int axis);

// The lines of one axis's conductivity. Evaluating changes the object, so each thread needs its own
// copy.
class ConductionPaths {
 public:
  // `axis` picks the component of the conductivity.
  ConductionPaths(const Model& model, const Solid& solid, int axis, const CellBoxes& cells);

  // The materials' laws. Contacts count under the last, which is then 1.
  [[nodiscard]] const std::vector<Product>& laws() const { return products_; }

  // Whether the conductivities at the centres would not do, anywhere or in a block.
  [[nodiscard]] bool are_needed() const {
    return cuts_cells_ || is_unresolved_ || !contacts_.empty();
  }
  bool are_needed_in(const Block& block, int axis);
  // Whether the conductivities at the centres would not do for the lower faces of the block's
  // cells.
  bool are_needed_below(const Block& block, int axis);
  [[nodiscard]] AxisSet axes() const { return formula_.axes(); }
  [[nodiscard]] bool is_long() const { return formula_.is_long(); }
  void restrict_to(const Box& box) { formula_ = formula_.restricted_to(box); }

  // The coefficients of FaceConductivity for a cell's lower face: those in parallel, and then those
  // in series.
  std::vector<double> coefficients(const Index3& cell, int axis);
  // For each law, the mean of its factor of position over a cell's section across the axis.
  std::vector<double> section_means(const Index3& cell, int axis);
  // For each law, the mean resistivity on the way from a centre to the surface, if the law is 1.
  std::vector<double> resistivities_from(const Point& centre, const Point& to);

 private:
  // A stretch of one material, or a contact, which has no length.
  struct Piece {
    std::size_t law;
    double resistance;  // if the law is 1
    double length;
  };
  struct Path {
    std::vector<Piece> pieces;
    std::optional<double> last_material;

    // The contacts, and the layers that conduct worse than both ends or by another law.
    [[nodiscard]] std::vector<Piece> barriers() const;
    [[nodiscard]] std::vector<double> mean_resistivities(std::size_t laws) const;
  };

  std::vector<Box> sections_of(std::span<const Box> halves, int axis);
  Path path_along(std::span<const Box> halves, int axis, const Point& line);
  // Adds to a path the solid that a segment meets. With a `radius`, the resistances are for the
  // area at that radius.
  void extend(Path& path, const Point& from, const Point& to, std::optional<double> radius = {});
  void add_centre(Path& path, Point centre);
  bool is_behind_barrier(std::span<const Box> halves, int axis, const Point& line);

  std::vector<Contact> contacts_;
  std::vector<Product> products_;
  std::size_t laws_ = products_.size();
  SpatialFormula formula_;  // each law's support and profile, the solid, and the material's number
  std::vector<std::optional<Quadrature>> resistivities_;  // of the laws that are not resolved
  bool cuts_cells_ = false;
  bool is_unresolved_ = false;
  int lines_across_ = 1;
};

}  // namespace quench::heat
