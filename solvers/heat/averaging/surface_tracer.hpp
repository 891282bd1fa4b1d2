// Finds the surface of a solid that a formula of position defines, one tile of cells at a time.
#pragma once

#include "solvers/heat/averaging/part_means.hpp"

namespace quench::heat {

// A small piece of the surface, and the cell of the part that it belongs to.
struct Patch {
  Point at;
  Point normal;  // outward
  double area;
  int axis;     // of the line that found it
  Box outline;  // the piece as seen along that axis; it is flat, and holds `at`
  // If no cell of the part is near, `cell` is the one that holds the piece.
  Index3 cell{};
  bool is_lost = false;
  bool is_near_exit = true;  // whether a line between centres leaves the solid nearby
  Point offset{};            // from the cell's centre, which may lie across a periodic seam

  [[nodiscard]] bool is_flat() const { return std::abs(normal[axis]) == 1; }
  // A box that holds the piece.
  [[nodiscard]] Box surroundings() const;
};

// Tracing changes the object, so each tile needs its own copy.
class SurfaceTracer {
 public:
  SurfaceTracer(const Solid& solid, const CellBoxes& cells);

  // Whether a cell of the block may have a piece of the surface.
  bool comes_near(const Block& block);

  // Patches that cover the surface. Lines along each axis find them, and each counts by the square
  // of its normal's component along the line, so the three sets add up to the true area.
  // Calls take(tracer, patch) for each, with a tracer that holds near the patch.
  void find_patches(const Block& tile,
                    const std::function<void(SurfaceTracer&, const Patch&)>& take);
  // The places where the lines between centres leave the solid. Each has the area of a whole face,
  // half-way to the surface.
  std::vector<Patch> exits_of(const Block& tile);
  // The piece of a patch that has a smaller outline, if the surface is still there.
  std::optional<Patch> piece_of(const Patch& whole, const Box& outline);

  [[nodiscard]] bool is_long() const { return shape_.is_long(); }
  void restrict_to(const Box& box) { shape_ = shape_.restricted_to(box); }

 private:
  PartCells part_around(const Block& around);
  void add_patches(const Index3& cell, int axis, std::vector<Patch>& patches);
  void add_patches_on_line(const Box& outline, int axis, double upper,
                           const std::optional<Index3>& beyond, std::vector<Patch>& patches);
  void assign(std::span<Patch> patches, const Index3& holder, PartCells& part) const;
  std::optional<Patch> exit_from(const Index3& cell, int face, PartCells& part);

  SpatialFormula shape_;
  SpatialFormula part_;
  int lines_across_;
};

}  // namespace quench::heat
