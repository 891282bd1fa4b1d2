#include "io/deck/array_parameters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/deck/low_pass.hpp"
#include "io/deck/parameter_files.hpp"
#include "io/resample/block_resampling.hpp"
#include "io/resample/signed_distance.hpp"
#include "io/vtk/readers.hpp"
#include "kernels/formula/multilinear.hpp"
#include "kernels/formula/parser.hpp"
#include "kernels/formula/piecewise_linear.hpp"
#include "solvers/mesh/chunks.hpp"

namespace quench::io {

using formula::LookupTable;

namespace {

constexpr Index kMaxValues = Index{1} << 30;
constexpr Index kMaxValuesOfConductivity = Index{1} << 27;
constexpr Index kValuesPerRead = Index{1} << 22;

// A table that gives the number of each of these rising coordinates.
formula::Table numbering(std::span<const double> coordinates, formula::TableStyle style) {
  std::vector<std::array<double, 2>> rows;
  for (const double at : coordinates) rows.push_back({at, static_cast<double>(rows.size())});
  return formula::Table(rows, style);
}

// The number of the cell that holds the point, or of the nearest one.
Expr cell_along(const Grid& grid, int axis) {
  const Expr at = Expr::coordinate(axis);
  if (grid.grading[axis]) {
    const auto lower_faces = std::span(grid.grading[axis].faces()).first(grid.points[axis]);
    return numbering(lower_faces, {.has_steps = true})(at);
  }
  const Expr cells_from_face = (at - grid.lower[axis]) * (1 / grid.spacing(axis));
  return clamp(Expr::apply(Op::kFloor, cells_from_face), 0,
               static_cast<double>(grid.points[axis] - 1));
}

Expr at_nearest_cell(LookupTable table, const Grid& grid) {
  std::array<Expr, kAxes> cell;
  for (const int axis : axes_in(grid.long_axes())) cell[axis] = cell_along(grid, axis);
  return Expr::lookup(std::make_shared<LookupTable>(std::move(table)), cell[0], cell[1], cell[2]);
}

const LookupTable* table_of(const Expr& node) {
  return node.op() == Op::kLookup ? node.leaf().table.get() : nullptr;
}

// 1 where the interpolated signed distance is negative, and 0 elsewhere.
Expr inside_of(LookupTable distances, const Grid& grid) {
  const Lattice nodes = nodes_with_ring(grid);
  std::array<Expr, kAxes> indices;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Expr at = Expr::coordinate(axis);
    indices[axis] = grid.grading[axis] ? numbering(nodes[axis], {})(at)
                                       : (at - nodes[axis].front()) * (1 / grid.spacing(axis));
  }
  return less(formula::multilinear(std::make_shared<LookupTable>(std::move(distances)), indices),
              0);
}

// Interpolation rounds off a part's edges, which costs area. Finite volumes see within their cells,
// so a small grid of them has the distances on a finer one.
Grid finer_for_edges(Grid grid) {
  constexpr double kAffordablePoints = 0x1p22;
  constexpr double kMostRefinement = 4;
  const double refinement =
      std::clamp(std::cbrt(kAffordablePoints / static_cast<double>(grid.whole().points())), 1.0,
                 kMostRefinement);
  for (const int axis : axes_in(grid.long_axes())) {
    if (!grid.grading[axis])
      grid.points[axis] = std::llround(refinement * static_cast<double>(grid.points[axis]));
  }
  return grid;
}

void require_room_for_array(const Entry& entry, const Grid& spanned) {
  if (spanned.whole().points() <= kMaxValues) return;
  entry.fail(
      fmt::format("an array may cover at most 2^30 points, not {}", spanned.describe_shape()));
}

// The centres of the pixels, which fill the box.
Coordinates pixel_centres(const Index3& shape, const Grid& grid) {
  Coordinates centres;
  for (int axis = 0; axis < kAxes; ++axis) {
    // One image may fill a 3D box only if that is one cell thick.
    if (axis < grid.dimensions ? axis == 2 && shape[2] == 1 && grid.points[2] > 1
                               : shape[axis] > 1) {
      throw std::runtime_error(
          fmt::format("it holds {} of {} x {} pixels, which cannot fill a {}D grid",
                      shape[2] == 1 ? "one image" : fmt::format("{} images", shape[2]), shape[0],
                      shape[1], grid.dimensions));
    }
    if (shape[axis] == grid.points[axis] && !grid.grading[axis]) continue;
    Grid pixels = grid;
    pixels.grading = {};
    pixels.points = shape;
    centres[axis] = coordinates_of(pixels, axis, 0, shape[axis]);
  }
  return centres;
}

AxisResampler::Values pixels_in(const vtk::ImageStack& stack, const Block& box) {
  AxisResampler::Values values;
  values.reserve(box.points());
  for (Index row = 0; row < box.count[1] * box.count[2]; ++row) {
    for (Index i = 0; i < box.count[0]; ++i) {
      values.emplace_back(stack.at(box.first[0] + i, box.first[1] + row % box.count[1],
                                   box.first[2] + row / box.count[1]));
    }
  }
  return values;
}

CellsByAxis pixel_cells(const Coordinates& centres) {
  CellsByAxis cells;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!centres[axis].empty()) cells[axis] = StoredCells::around(centres[axis]);
  }
  return cells;
}

ArrayFile::Reader reader_of(std::shared_ptr<const vtk::ImageStack> stack, const Grid& grid,
                            AxisSet periodic, Extension extension) {
  const Coordinates centres = pixel_centres(stack->shape, grid);
  return [=, stack = std::move(stack)](const Block& block, std::complex<double>* values) {
    const auto pixels = [&](const Block& box) { return pixels_in(*stack, box); };
    const auto interpolate = [&] {
      return resample_block(pixels, centres, periodic, grid, block,
                            stack->has_integers ? Extension::kNearest : Extension::kClamp);
    };
    if (stack->has_integers || extension != Extension::kConserve || centres == Coordinates{}) {
      std::ranges::copy(interpolate(), values);
      return;
    }
    const auto with_shares = [&](const Block& box) {
      AxisResampler::Values all = pixels(box);
      for (std::complex<double>& value : all) value = with_share(value.real(), 1);
      return all;
    };
    std::ranges::copy(
        with_gaps_filled(remap_block(with_shares, pixel_cells(centres), periodic, grid, block),
                         interpolate),
        values);
  };
}

// The checksum does not depend on the size of the pixels' numbers, or on their compression.
Checksum checksum_of_images(const vtk::ImageStack& stack) {
  std::vector<Checksum> parts(stack.shape.begin(), stack.shape.end());
  parts.push_back(stack.has_integers ? 1 : 0);
  for (const Block& piece : chunks_of({.count = stack.shape}, kValuesPerRead / 64)) {
    const AxisResampler::Values values = pixels_in(stack, piece);
    parts.push_back(checksum_of(std::as_bytes(std::span(values)), 0));
  }
  return checksum_of(std::as_bytes(std::span(parts)), 0);
}

}  // namespace

Value ArrayParameters::read(const Entry& entry, double scale) {
  const std::pair key(entry.key(), scale);
  if (const auto known = files_.find(key); known != files_.end()) return known->second;
  switch (source_of(entry)) {
    case ParameterSource::kStl: return files_[key] = read_part(entry, scale);
    case ParameterSource::kTiff: return files_[key] = read_images(entry);
    default: return files_[key] = read_hdf5(entry);
  }
}

Value ArrayParameters::read_hdf5(const Entry& entry) {
  StoredArray stored{folder_ / entry.require("file").text(),
                     entry.get("dataset", entry.name()).text(), entry.origin(), grid_, periodic_};
  stored_[entry.key()] = stored;
  const ArrayForm form = find_array(stored).value_or(ArrayForm{});
  Grid& spanned = stored.grid;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (form.axes & axis_bit(axis)) continue;
    spanned.points[axis] = 1;
    spanned.grading[axis] = {};
  }
  const ArrayFile file = open_array_file(stored, extension_);
  require_room_for_array(entry, spanned);
  const Value means = tabulate(file.open(), form, spanned);
  if (extension_ != Extension::kConserve || form.has_labels || form.complex) return means;
  StoredArray own = stored;
  own.grid = grid_that_resolves(stored);
  note_if_finer(means, spanned, {entry, own.grid, [own] {
                                   return open_array_file(own, Extension::kConserve).open();
                                 }});
  return means;
}

Value ArrayParameters::read_images(const Entry& entry) {
  require_room_for_array(entry, grid_);
  return from_file(entry, folder_, [&](const std::filesystem::path& path) {
    const auto stack = std::make_shared<const vtk::ImageStack>(vtk::read_tiff(path));
    const ArrayFile::Reader reader = reader_of(stack, grid_, periodic_, extension_);
    checksums_[entry.key()] = checksum_of_images(*stack);
    const Value means = tabulate(reader, {.has_labels = stack->has_integers}, grid_);
    if (extension_ != Extension::kConserve || stack->has_integers) return means;
    const Grid own = at_stored_resolution(grid_, pixel_cells(pixel_centres(stack->shape, grid_)));
    note_if_finer(means, grid_, {entry, own, [stack, own, periodic = periodic_] {
                                   return reader_of(stack, own, periodic, Extension::kConserve);
                                 }});
    return means;
  });
}

Value ArrayParameters::read_part(const Entry& entry, double scale) {
  require_room_for_array(entry, grid_);
  return from_file(entry, folder_, [&](const std::filesystem::path& path) {
    if (grid_.dimensions != kAxes || grid_.geometry != Geometry::kCartesian)
      throw std::runtime_error("a part from an STL file needs a 3D Cartesian grid");
    ClosedSurface surface = closed_surface(vtk::read_stl(path));
    checksums_[entry.key()] = checksum_of(std::as_bytes(std::span(surface.triangles)), 0);
    surface.scale(scale);
    const Grid lattice = extension_ == Extension::kConserve ? finer_for_edges(grid_) : grid_;
    LookupTable distances = signed_distance(surface, lattice);
    bytes_ += ArrayType{false}.bytes(distances.shape);
    return inside_of(std::move(distances), lattice);
  });
}

Value ArrayParameters::tabulate(const ArrayFile::Reader& reader, const ArrayForm& form,
                                const Grid& spanned) {
  std::vector<LookupTable> parts(form.complex ? 2 : 1,
                                 {spanned.points, {}, !form.has_labels, true});
  for (LookupTable& part : parts) part.values.reserve(spanned.whole().points());
  for (const Block& piece : chunks_of(spanned.whole(), kValuesPerRead)) {
    std::vector<std::complex<double>> values(piece.points());
    reader(piece, values.data());
    for (const std::complex<double>& value : values) {
      parts[0].values.push_back(value.real());
      if (form.complex) parts[1].values.push_back(value.imag());
    }
  }
  bytes_ += ArrayType{form.complex}.bytes(spanned.points);
  const Expr re = at_nearest_cell(std::move(parts[0]), spanned);
  return form.complex ? Value(re, at_nearest_cell(std::move(parts[1]), spanned)) : re;
}

void ArrayParameters::note_if_finer(const Value& means, const Grid& spanned, FinerArray array) {
  if (array.grid != spanned && table_of(means.re) != nullptr)
    finer_.emplace(table_of(means.re), std::move(array));
}

Expr ArrayParameters::at_own_resolution(const Expr& formula) {
  const auto is_finer = [&](const Expr& node) { return finer_.contains(table_of(node)); };
  if (finer_.empty() || std::ranges::none_of(formula::post_order({&formula, 1}), is_finer))
    return formula;
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    const LookupTable* const table = table_of(node);
    if (table == nullptr || !table->is_cellwise) return std::nullopt;
    if (!between_own_faces_.contains(table))
      between_own_faces_.emplace(table, between_own_faces(node));
    return between_own_faces_.at(table);
  })(formula);
}

// An array as a formula of position that jumps at the faces of its cells. The other arrays of a
// formula take this form too, because one that is cellwise would hide the position from the rest.
Expr ArrayParameters::between_own_faces(const Expr& lookup) {
  const auto as_formula = [&](const Expr& cellwise) {
    auto table = std::make_shared<LookupTable>(
        LookupTable{table_of(cellwise)->shape, table_of(cellwise)->values});
    const std::span<const Expr> at = cellwise.arguments();
    return Expr::lookup(std::move(table), at[0], at[1], at[2]);
  };
  const auto finer = finer_.find(table_of(lookup));
  if (finer == finer_.end()) {
    bytes_ += ArrayType{false}.bytes(table_of(lookup)->shape);
    return as_formula(lookup);
  }
  const auto& [entry, grid, open] = finer->second;
  if (grid.whole().points() > kMaxValuesOfConductivity) {
    entry.fail(fmt::format(
        "a conductivity reads this array at its own resolution, which may be at most 2^27 values, "
        "not {}. Coarsen the file, or give the grid its cells",
        grid.describe_shape()));
  }
  Expr own = as_formula(tabulate(open(), {}, grid).re);
  const auto is_nan = [](double value) { return std::isnan(value); };
  if (std::ranges::none_of(table_of(own)->values, is_nan)) return own;
  return select(equal(own, own), own, as_formula(lookup));
}

Expr ArrayParameters::smooth_noise(const formula::Call& call) {
  const double k_max = call[0].re.constant();
  const auto [known, is_new] = noises_.try_emplace({call.key, k_max});
  if (!is_new) return known->second;
  if (grid_.is_graded()) {
    throw formula::FormulaError("noise(k_max) needs equal cells, but this grid has a graded axis",
                                call.position);
  }
  if (grid_.whole().points() > kMaxValues) {
    throw formula::FormulaError(
        fmt::format("noise(k_max) may cover at most 2^30 points, not {}", grid_.describe_shape()),
        call.position);
  }
  const Expr white = formula::functions().at("noise").build({{}, call.key}).re;
  Index3 points = grid_.points;
  while (Block{.count = points}.points() > most_noise_points_) {
    Index& longest = *std::ranges::max_element(points);
    longest = ceil_div(longest, 2);
  }
  // On fewer points, weaker draws give each mode the variance that it has on the grid.
  std::array<Expr, kAxes> cell;
  double share = 1;
  for (int axis = 0; axis < kAxes; ++axis) {
    const double ratio =
        static_cast<double>(points[axis]) / static_cast<double>(grid_.points[axis]);
    cell[axis] = ratio < 1 ? Expr::apply(Op::kFloor, ratio * Expr::index(axis)) : Expr::index(axis);
    share *= ratio;
  }
  auto table = std::make_shared<LookupTable>(
      low_pass_filtered(std::sqrt(share) * white, points,
                        {grid_.length(0), grid_.length(1), grid_.length(2)}, k_max));
  table->samples_field = points == grid_.points;
  bytes_ += ArrayType{false}.bytes(grid_.points);
  return known->second = Expr::lookup(std::move(table), cell[0], cell[1], cell[2]);
}

}  // namespace quench::io
