// The surface of a solid that an array defines, of which only a staircase of cells is known.
//
// Each exposed face counts by the cosine between its normal and that of the smoothed mask; those
// cosines sum to the area of the slope. Smoothing would also round off real corners, so it applies
// only near steps of a single cell, which every staircase has and a box has not.
#pragma once

#include "solvers/fields/domain.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// The field that measure_surface() fills.
constexpr ArrayArg kArea = ArrayArg::field("area", kReal);

// Whether the model's surface is such a staircase, and so needs measure_surface().
bool has_staircase(const Model& model);

// The pieces of the surface, by face. With `measured`, their areas are read from kArea, and are
// otherwise those of the cells' faces.
std::vector<SurfaceCells> staircase_surfaces(const CellCoordinates& cells, const Model& model,
                                             bool measured);

// The outward normal of a placed mask, from the cells within one step along each axis.
std::array<Expr, kAxes> staircase_normal(const CellCoordinates& cells, const Expr& mask);

// A field from the domain's pool, with each cell's exposed area over its volume.
Field measure_surface(Domain& domain, const CellCoordinates& cells, const Model& model);

// The further memory that measure_surface() takes while it runs, on a block of `count` points.
Index surface_work_bytes(const Grid& grid, const Index3& count);

}  // namespace quench::heat
