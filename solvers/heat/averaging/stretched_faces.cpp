#include "solvers/heat/averaging/stretched_faces.hpp"

#include <utility>

#include "kernels/formula/neighbours.hpp"

namespace quench::heat {

namespace {

// The resistance, times the area, that the stretched faces behind a piece of the surface have lost.
Expr lost_resistance(const SurfaceCells& piece, const SlantedEdges& edges, const Model& given,
                     const CellCoordinates& cells) {
  Expr sum = 0;
  for (int axis = 0; axis < cells.grid().dimensions; ++axis) {
    const Expr& normal = piece.normal[axis];
    const Expr& stretch = edges.stretch[axis];
    const Expr behind = select(less(0, normal), stretch, shifted(stretch, axis, 1));
    const Expr width = cells.at_centre(cells.grid().width(axis, Expr::index(axis)));
    const Expr k = cells.at_centre(given.conductivity[axis].value.re);
    sum = sum + select(less(0, k), abs(normal) * square(normal) * width * (1 - 1 / behind) / k, 0);
  }
  return max(sum, 0);
}

}  // namespace

void stretch_faces(SlantedEdges edges, const Model& given, const CellCoordinates& cells,
                   CutCells& cuts) {
  Expr held = 0;
  for (int face = kSurface; const SurfaceCells& piece : cuts.surfaces) {
    if (given.faces[face++].temperature) held = held + piece.area;
  }
  for (int axis = 0; axis < cells.grid().dimensions; ++axis) {
    edges.stretch[axis] = select(held + shifted(held, axis, -1), 1, edges.stretch[axis]);
    cuts.aperture[axis] = cuts.aperture[axis] * edges.stretch[axis];
  }
  for (int face = kSurface; SurfaceCells & piece : cuts.surfaces) {
    if (given.faces[face++].temperature) continue;
    const Expr lost = lost_resistance(piece, edges, given, cells) / piece.area;
    piece.conductance = select(piece.area, piece.conductance / (1 + piece.conductance * lost), 0);
  }
  cuts.edges = std::move(edges);
}

std::array<Expr, kAxes> flux_beside_edge(std::array<Expr, kAxes> flux,
                                         const std::array<Expr, kAxes>& shrinking,
                                         const std::array<Expr, kAxes>& normal) {
  Expr seen = 0;
  Expr share = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    seen = seen + normal[axis] * flux[axis];
    share = share + square(normal[axis]) * shrinking[axis];
  }
  const Expr across = select(share, seen / share, 0);
  for (int axis = 0; axis < kAxes; ++axis)
    flux[axis] = flux[axis] + across * normal[axis] * (1 - shrinking[axis]);
  return flux;
}

}  // namespace quench::heat
