#include "solvers/heat/averaging/staircase.hpp"

#include "kernels/formula/neighbours.hpp"
#include "solvers/averaging/separation.hpp"
#include "solvers/exec/kernel.hpp"
#include "solvers/heat/core/cell_geometry.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench::heat {

namespace {

constexpr int kRadius = 2;                                 // of the smoothing
constexpr ArrayType kWorkType{false, Precision::kSingle};  // exact for the multiples of 1/512 in it

constexpr int kWorkArrays = 3;  // the mask, and two for smoothing it
constexpr ArrayArg kMask{{"mask"}, kWorkType};
constexpr ArrayArg kSmooth{{"smooth"}, kWorkType};
constexpr ArrayArg kOut{{"out"}, kWorkType};

PaddedBox work_box(const Grid& grid, const Index3& count) {
  PaddedBox box{count};
  for (int axis = 0; axis < kAxes; ++axis) box.halo[axis] = grid.points[axis] > 1 ? kRadius + 2 : 0;
  return box;
}

// Whether two corners of the mask lie one cell apart in the plane of two axes, near this cell.
Expr near_a_step(int a, int b) {
  const Expr mask = kMask.re();
  const auto corner = [&](int i, int j) {
    const Expr across = shifted(mask, a, 1) - mask;
    return shifted(shifted(shifted(across, b, 1) - across, a, i), b, j);
  };
  Expr steps = 0;
  for (int i = -kRadius - 1; i <= kRadius; ++i) {
    for (int j = -kRadius - 1; j < kRadius; ++j) {
      steps = steps + abs(corner(i, j) * corner(i, j + 1)) + abs(corner(j, i) * corner(j + 1, i));
    }
  }
  return less(0, steps);
}

// area = sum over exposed faces of |cos(face normal, gradient of the smoothed mask)| / spacing.
Expr area_formula(const CellCoordinates& cells, const std::vector<int>& axes) {
  const Grid& grid = cells.grid();
  const CellGeometry geometry(cells);
  const Expr mask = kMask.re();
  const Expr smooth = kSmooth.re();
  Expr exposed_faces = 0;
  Expr area = 0;
  for (const int axis : axes) {
    for (const int side : {-1, 1}) {
      const Expr on_face = smooth + shifted(smooth, axis, side);
      const auto slope = [&](int along) {
        return (shifted(on_face, along, 1) - shifted(on_face, along, -1)) /
               (grid.spacing(along) * geometry.width(along));
      };
      const Expr normal = abs(slope(axis));
      Expr squares = 0;
      for (const int other : axes) {
        if (other == axis) continue;
        squares = squares +
                  near_a_step(std::min(axis, other), std::max(axis, other)) * square(slope(other));
      }
      // A face never counts for nothing, because the area also marks the cells of the surface.
      constexpr double kLeastCosine = 0.01;
      const Expr cosine = select(
          squares, max(normal / Expr::apply(Op::kSqrt, square(normal) + squares), kLeastCosine), 1);
      const Expr exposed = mask * (1 - shifted(mask, axis, side));
      exposed_faces = exposed_faces + exposed;
      area = area + exposed * cosine * geometry.area_per_volume(2 * axis + (side + 1) / 2);
    }
  }
  return where(exposed_faces, area, 0);
}

// The mask, with the solid continued straight on beyond the faces of the box.
Expr continued(const CellCoordinates& cells, const Expr& mask) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    const auto axis = static_cast<int>(node.leaf().id);
    if (node.op() != Op::kIndex || !cells.has_box_face(2 * axis)) return std::nullopt;
    return clamp(node, 0, static_cast<double>(cells.grid().points[axis] - 1));
  })(mask);
}

}  // namespace

bool has_staircase(const Model& model) { return model.has_surface() && !is_spatial(model.shape()); }

std::array<Expr, kAxes> staircase_normal(const CellCoordinates& cells, const Expr& mask) {
  const std::vector<int> axes = axes_in(cells.grid().long_axes());
  const Expr extended = continued(cells, mask);
  std::array<Expr, kAxes> normal;
  Expr squares = 0;
  for (const int axis : axes) {
    Expr slope = shifted(extended, axis, -1) - shifted(extended, axis, 1);  // Sobel's operator
    for (const int other : axes) {
      if (other != axis) slope = 2 * slope + (shifted(slope, other, -1) + shifted(slope, other, 1));
    }
    normal[axis] = slope / (cells.grid().spacing(axis) * CellGeometry(cells).width(axis));
    squares = squares + square(normal[axis]);
  }
  for (Expr& part : normal) part = select(squares, part / Expr::apply(Op::kSqrt, squares), 0);
  return normal;
}

std::vector<SurfaceCells> staircase_surfaces(const CellCoordinates& cells, const Model& model,
                                             bool measured) {
  const CellGeometry geometry(cells);
  const Expr mask = cells.at_centre(model.inside());
  SurfaceCells whole{.area = 0,
                     .conductance = 0,
                     .depth = 0.5,
                     .displacement = {},
                     .normal = staircase_normal(cells, mask)};
  Expr faces = 0;
  Expr factor = 0;
  for (int face = 0; face < 2 * cells.grid().dimensions; ++face) {
    const int axis = face / 2;
    const Expr exposed = cells.exposure(mask, face);
    const Expr half_width = geometry.width(axis) * (cells.grid().spacing(axis) / 2);
    faces = faces + exposed;
    whole.area = whole.area + exposed * geometry.area_per_volume(face);
    whole.displacement[axis] =
        whole.displacement[axis] + (2 * (face % 2) - 1) * exposed * half_width;
    factor = factor + exposed * (geometry.area_per_volume(face) / half_width);
    if (face + 1 == 2 * cells.grid().dimensions || (face % 2 == 1 && !model.is_isotropic))
      whole.conductance =
          whole.conductance +
          std::exchange(factor, 0) * cells.at_centre(model.conductivity[axis].value.re);
  }
  for (Expr& part : whole.displacement) part = part / max(faces, 1);
  if (measured) whole.area = kArea.re();

  const Expr number =
      with_normal(cells.displaced(model.surface_number(), whole.displacement), whole.normal);
  std::vector pieces(model.face_count() - kSurface, whole);
  for (int face = kSurface; face < model.face_count(); ++face)
    pieces[face - kSurface].area = whole.area * equal(number, face);
  return pieces;
}

Index surface_work_bytes(const Grid& grid, const Index3& count) {
  return kWorkArrays * work_box(grid, count).bytes(kWorkType);
}

Field measure_surface(Domain& domain, const CellCoordinates& cells, const Model& model) {
  const Expr mask = cells.at_centre(model.inside());
  Field area = domain.make_field(kReal);
  const Block own = domain.block();
  const PaddedBox box = work_box(cells.grid(), own.count);
  const std::vector<int> axes = axes_in(cells.grid().long_axes());
  Block region = own;
  for (const int axis : axes)
    region = region.slice(axis, -box.halo[axis], own.count[axis] + 2 * box.halo[axis]);
  Kernel sample(domain, KernelSpec{"sample_solid", {{kOut, continued(cells, mask)}}});
  Kernel weigh(domain, KernelSpec{"surface_area", {{kArea, area_formula(cells, axes)}}});
  std::vector<Kernel> smoothings;
  for (const int axis : axes) {
    // The filter is nearly flat, because the binomial filter of the same width gives a sphere 1%
    // too much area.
    const auto at = [&](int steps) { return shifted(kSmooth.re(), axis, steps); };
    const Expr mean = (at(-2) + at(2) + 2 * (at(-1) + at(0) + at(1))) / 8;
    smoothings.emplace_back(domain, KernelSpec{"smooth_solid", {{kOut, mean}}});
  }

  std::array<Buffer, kWorkArrays> memory;
  std::array<View, kWorkArrays> work;
  for (int i = 0; i < kWorkArrays; ++i) {
    memory[i] = domain.backend().allocate(box.bytes(kWorkType));
    work[i] = box.view(memory[i].get(), kWorkType);
  }
  const View& sampled = work[0];
  const auto run = [&](Kernel& kernel, const Block& block, const View& out, const View& smooth) {
    kernel.run_on(block, {{kOut, out.narrowed(own, block)},
                          {kMask, sampled.narrowed(own, block)},
                          {kSmooth, smooth.narrowed(own, block)}});
  };
  run(sample, region, sampled, sampled);
  View smooth = sampled;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    region = region.slice(axes[i], kRadius, region.count[axes[i]] - Index{2} * kRadius);
    run(smoothings[i], region, work[1 + i % 2], smooth);
    smooth = work[1 + i % 2];
  }
  weigh.run_on(own, {{kArea, area}, {kMask, sampled}, {kSmooth, smooth}});
  domain.backend().synchronize();  // before the work arrays go
  return area;
}

}  // namespace quench::heat
