#include "solvers/heat/averaging/surface_tracer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace quench::heat {

namespace {

constexpr double kJustBeyond = 1e-8;  // as a share of a cell

// The box of a cell beyond a periodic seam lies beyond the grid too.
Box unwrapped_box(const CellBoxes& cells, const Index3& cell) {
  const Index3 image = cells.wrapped(cell).value();
  Box box = cells.box_of(image);
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index periods = (cell[axis] - image[axis]) / cells.grid().points[axis];
    const double shift = static_cast<double>(periods) * cells.grid().length(axis);
    box[axis] = {box[axis].lower + shift, box[axis].upper + shift};
  }
  return box;
}

Patch patch_on(const CellBoxes& cells, Box outline, int axis, const Point& at,
               const Point& normal) {
  outline[axis] = Interval::point(at[axis]);
  return {at, normal, cells.measure(outline), axis, outline};
}

Box with_upper_faces(Box box) {
  for (Interval& side : box) side.upper += 2 * kJustBeyond * side.width();
  return box;
}

Point reversed(Point vector) {
  for (double& part : vector) part = -part;
  return vector;
}

}  // namespace

Box Patch::surroundings() const {
  constexpr double kSteepest = 8;
  Box box = outline;
  for (const int other : other_axes(axis)) {
    if (normal[other] == 0) continue;
    const double rise =
        std::min(std::fabs(normal[other] / normal[axis]), kSteepest) * outline[other].width();
    box[axis] = {box[axis].lower - 0.7 * rise, box[axis].upper + 0.7 * rise};
  }
  return box;
}

SurfaceTracer::SurfaceTracer(const Solid& solid, const CellBoxes& cells)
    : shape_({solid.shape}, cells),
      part_({solid.part}, cells),
      lines_across_(
          1 << shape_.halvings_for_curves(std::popcount(shape_.curved_axes()) == kAxes ? 3 : 5)) {}

bool SurfaceTracer::comes_near(const Block& block) {
  const Block around = widened(block, shape_.axes(), 2);
  return shape_.cells().meets_seam(around, shape_.axes()) ||
         shape_.jumps_in(shape_.cells().box_of(around));
}

PartCells SurfaceTracer::part_around(const Block& around) {
  const CellBoxes& cells = shape_.cells();
  return {cells.crosses_seam(around) ? part_ : part_.restricted_to(cells.box_of(around)), around};
}

// Adds the patches within the cell, and on its upper face.
void SurfaceTracer::add_patches(const Index3& cell, int axis, std::vector<Patch>& patches) {
  const CellBoxes& cells = shape_.cells();
  const Box box = cells.box_of(cell);
  Index3 next = cell;
  ++next[axis];
  const std::optional<Index3> beyond = cells.wrapped(next);
  Box reach = box;
  if (beyond) reach[axis].upper += 2 * kJustBeyond * box[axis].width();
  const AxisSet curved = shape_.curved_axes_in(reach);
  const bool may_cross = (curved & axis_bit(axis)) != 0 ||
                         (shape_.has_plane_in(axis, box[axis]) && shape_.jumps_in(reach));
  if (!may_cross && beyond.value_or(next) == next) return;

  Box face = box;
  face[axis] = Interval::point(box[axis].lower);
  for (const Box& section : shape_.cut_at_planes(face)) {
    for (const Box& outline : subdivided(section, curved, lines_across_))
      add_patches_on_line(outline, axis, box[axis].upper, beyond, patches);
  }
}

// Adds a patch wherever the line from the outline's centre to `upper` enters or leaves the solid.
// The line's end counts too if a cell lies `beyond` it.
void SurfaceTracer::add_patches_on_line(const Box& outline, int axis, double upper,
                                        const std::optional<Index3>& beyond,
                                        std::vector<Patch>& patches) {
  const CellBoxes& cells = shape_.cells();
  const Point from = centre_of(outline);
  Point to = from;
  to[axis] = upper;
  std::vector<SpatialFormula::Crossing> ends = shape_.crossings(from, to);
  ends.push_back({1, axis});
  bool is_in = shape_.at(between(from, to, ends.front().at / 2)) != 0;
  for (std::size_t i = 0; i + (beyond ? 0 : 1) < ends.size(); ++i) {
    Point after = to;
    if (i + 1 < ends.size()) {
      after = between(from, to, (ends[i].at + ends[i + 1].at) / 2);
    } else if (beyond) {
      const Interval span = cells.box_of(*beyond)[axis];
      after[axis] = span.lower + kJustBeyond / 5 * span.width();
    }
    const bool was_in = std::exchange(is_in, shape_.at(after) != 0);
    if (was_in == is_in) continue;
    const Point normal = shape_.normal_at(ends[i], from, to);
    patches.push_back(patch_on(cells, outline, axis, between(from, to, ends[i].at),
                               was_in ? normal : reversed(normal)));
    patches.back().area *= normal[axis];
  }
}

// A patch goes to the nearest centre of the part that lies on its inner side. `holder` is the cell
// in which it was found, before any wrapping.
void SurfaceTracer::assign(std::span<Patch> patches, const Index3& holder, PartCells& part) const {
  const CellBoxes& cells = shape_.cells();
  const Box box = unwrapped_box(cells, holder);
  const Point image = centre_of(cells.box_of(cells.wrapped(holder).value()));
  const Point centre = centre_of(box);
  bool is_near_exit = false;
  std::vector<double> costs(patches.size(), Interval::all().upper);
  for (Patch& patch : patches) std::tie(patch.cell, patch.is_lost) = std::pair(holder, true);
  for_each_cell(widened({holder, {1, 1, 1}}, shape_.axes(), 1), [&](const Index3& cell) {
    is_near_exit |= !part.has(cell);
    if (!part.has(cell)) return;
    const Point other = centre_of(unwrapped_box(cells, cell));
    for (std::size_t i = 0; i < patches.size(); ++i) {
      Patch& patch = patches[i];
      Point offset{};
      double squares = 0;
      double outward = 0;
      for (int axis = 0; axis < kAxes; ++axis) {
        offset[axis] = (patch.at[axis] - image[axis]) + (centre[axis] - other[axis]);
        squares += offset[axis] * offset[axis] / (box[axis].width() * box[axis].width());
        outward += offset[axis] * patch.normal[axis];
      }
      constexpr double kBehind = 100;  // more than any squared distance to a neighbour
      const double cost = squares + (outward < 0 ? kBehind : 0);
      if (!(cost < costs[i] - 1e-9)) continue;
      std::tie(costs[i], patch.cell, patch.offset, patch.is_lost) =
          std::tuple(cost, cell, offset, false);
    }
  });
  for (Patch& patch : patches) patch.is_near_exit = is_near_exit;
}

void SurfaceTracer::find_patches(const Block& tile,
                                 const std::function<void(SurfaceTracer&, const Patch&)>& take) {
  PartCells part = part_around(widened(tile, shape_.axes(), 2));
  const CellBoxes& cells = shape_.cells();
  std::vector<Patch> found;
  for_each_cell(*this, cells, widened(tile, shape_.axes(), 1), shape_.axes(),
                [&](SurfaceTracer& near, const Index3& cell) {
                  const std::optional<Index3> image = cells.wrapped(cell);
                  if (!image || (!cells.meets_seam({cell}, shape_.axes()) &&
                                 !near.shape_.jumps_in(with_upper_faces(cells.box_of(cell)))))
                    return;
                  found.clear();
                  for (int axis = 0; axis < kAxes; ++axis) {
                    if (shape_.axes() & axis_bit(axis)) near.add_patches(*image, axis, found);
                  }
                  if (!found.empty()) assign(found, cell, part);
                  for (const Patch& patch : found) {
                    if (holds(tile, patch.cell)) take(near, patch);
                  }
                });
}

std::optional<Patch> SurfaceTracer::piece_of(const Patch& whole, const Box& outline) {
  const int axis = whole.axis;
  Point at = centre_of(outline);
  Point normal = whole.normal;
  if (!whole.is_flat()) {
    const Interval reach = whole.surroundings()[axis];
    Point from = at;
    Point to = at;
    from[axis] = reach.lower - reach.width();
    to[axis] = reach.upper + reach.width();
    if (whole.normal[axis] < 0) std::swap(from, to);
    const std::vector<SpatialFormula::Crossing> ends = shape_.crossings(from, to);
    const auto leaves = [&](const SpatialFormula::Crossing& end) {
      return shape_.at(between(from, to, end.at - 1e-6)) != 0 &&
             shape_.at(between(from, to, end.at + 1e-6)) == 0;
    };
    const auto exit = std::ranges::find_if(ends, leaves);
    if (exit == ends.end()) return std::nullopt;
    at = between(from, to, exit->at);
    normal = shape_.normal_at(*exit, from, to);
  }
  Patch piece = patch_on(shape_.cells(), outline, axis, at, normal);
  piece.area *= std::fabs(normal[axis]);
  std::tie(piece.cell, piece.is_lost) = std::pair(whole.cell, whole.is_lost);
  for (int i = 0; i < kAxes; ++i) piece.offset[i] = whole.offset[i] + (at[i] - whole.at[i]);
  return piece;
}

std::optional<Patch> SurfaceTracer::exit_from(const Index3& cell, int face, PartCells& part) {
  const CellBoxes& cells = shape_.cells();
  const int axis = face / 2;
  Index3 next = cell;
  next[axis] += face % 2 == 0 ? -1 : 1;
  const std::optional<Index3> image = cells.wrapped(next);
  const Box box = cells.box_of(cell);
  const Point from = centre_of(box);
  Point to = from;
  to[axis] = face % 2 == 0 ? box[axis].lower : box[axis].upper;
  // The line runs to the next centre, but not across a wall or a seam.
  if (image == next) to = centre_of(cells.box_of(next));
  if (image && part.has(next)) return std::nullopt;

  std::vector<SpatialFormula::Crossing> ends = shape_.crossings(from, to);
  ends.push_back({1, axis});
  std::size_t first = 0;
  while (first + 1 < ends.size() &&
         shape_.at(between(from, to, (ends[first].at + ends[first + 1].at) / 2)) != 0)
    ++first;
  if (!image && first + 1 == ends.size()) return std::nullopt;
  const Point at = between(from, to, ends[first].at);
  Patch patch = patch_on(cells, box, axis, at, shape_.normal_at(ends[first], from, to));
  Box outline = box;
  outline[axis] = Interval::point((from[axis] + at[axis]) / 2);
  patch.area = cells.measure(outline);
  patch.cell = cell;
  patch.offset[axis] = at[axis] - from[axis];
  return patch;
}

std::vector<Patch> SurfaceTracer::exits_of(const Block& tile) {
  PartCells part = part_around(widened(tile, shape_.axes(), 1));
  std::vector<Patch> exits;
  for_each_cell(*this, shape_.cells(), tile, shape_.axes(),
                [&](SurfaceTracer& near, const Index3& cell) {
                  for (int face = 0; face < kBoxFaces && part.has(cell); ++face) {
                    if (!(shape_.axes() & axis_bit(face / 2))) continue;
                    if (const std::optional<Patch> patch = near.exit_from(cell, face, part))
                      exits.push_back(*patch);
                  }
                });
  return exits;
}

}  // namespace quench::heat
