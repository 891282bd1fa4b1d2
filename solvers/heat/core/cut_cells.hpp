// What the heat balance needs to know of the cells that the solid's surface, or a jump in a
// material, cuts. The defaults describe a staircase of whole cells. All formulas are placed in the
// cells.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "solvers/mesh/grid.hpp"

namespace quench::heat {

// The conductivity between a cell's centre and the one below it along an axis, or the wall. Lines
// that run through one law conduct in parallel, and the others through the laws in series:
//
//   sum of parallel[i] law[i] + 1 / sum of (series[i] / law[i]).
struct FaceConductivity {
  std::vector<Expr> laws;  // formulas of the fields, at the cell's centre
  std::vector<Expr> parallel;
  std::vector<Expr> series;  // empty if there is only one law

  [[nodiscard]] Expr value() const {
    Expr sum = 0;
    Expr resistance = 0;
    for (std::size_t i = 0; i < laws.size(); ++i) {
      sum = sum + (laws[i].is_constant() ? parallel[i] * laws[i]
                                         : select(parallel[i], parallel[i] * laws[i], 0));
      if (!series.empty()) resistance = resistance + select(series[i], series[i] / laws[i], 0);
    }
    return sum + select(resistance, 1 / resistance, 0);
  }
};

// A piece of the solid's surface, within one cell. Amounts are per volume of that cell.
struct SurfaceCells {
  Expr area;
  Expr conductance;  // from the cell's centre to the surface, as a formula of the fields
  Expr depth;        // the distance between the two, as a share of the cell's width
  std::array<Expr, kAxes> displacement;  // from the centre to the middle of the piece
  std::array<Expr, kAxes> normal;
};

// What makes up for the staircase along a slanted edge; see slanted_edges.hpp.
struct SlantedEdges {
  // Factors on the area of the cell's lower face: for slanted edges, and for planes of the solid.
  std::array<Expr, kAxes> stretch{1, 1, 1};
  std::array<Expr, kAxes> thickness{1, 1, 1};
  std::array<Expr, kAxes> normal;  // 0 unless a face of the cell is stretched
};

struct CutCells {
  // The solid that a cell stands for, as a share of its volume. A cell takes on what lies in
  // neighbours whose centres are outside the solid, so the share may exceed 1.
  Expr volume_fraction = 1;
  std::array<Expr, kBoxFaces> area_fraction{1, 1, 1, 1, 1, 1};  // likewise, on the box's faces
  // The solid's share of the plane through the centre that is normal to each axis. It is 1 along an
  // axis to which the surface slants.
  std::array<Expr, kAxes> section{1, 1, 1};
  // A factor on the area of the cell's lower face.
  std::array<Expr, kAxes> aperture{1, 1, 1};
  std::optional<SlantedEdges> edges;  // the apertures include their factors
  // Set where the conductivities at the centres do not tell how the faces conduct.
  std::array<std::optional<FaceConductivity>, kAxes> conductivity;
  std::array<std::optional<FaceConductivity>, kBoxFaces> wall_conductivity;
  // The mean conductivity over the plane through the centre that is normal to each axis, where
  // materials conduct in parallel. It is set only if an output needs it.
  std::array<std::optional<Expr>, kAxes> section_conductivity;
  // A resistance on the cell's lower face, between materials that arrays define.
  std::array<Expr, kAxes> contact;
  // The solid's surface and then its named pieces. If there are none, the surface is that of the
  // staircase.
  std::vector<SurfaceCells> surfaces;
  // A centre very near a surface of given temperature would need very short steps, so its capacity
  // is multiplied by this factor. That keeps the second order, since its T is tied to the
  // surface's.
  Expr mass_scaling = 1;
  bool has_averaged_materials = false;
};

}  // namespace quench::heat
