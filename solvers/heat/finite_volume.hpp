// The heat balance of one cell, as formulas of the state kU and of the clock:
//
//   capacity du/dt = sum over faces of conductance (T_beyond - T) + inflows + source.
//
// Powers and conductances are per volume. Both cells of a face take the same two factors for it, so
// what one loses the other gains, to rounding.
#pragma once

#include <map>

#include "solvers/heat/boundary_flux.hpp"
#include "solvers/heat/enthalpy.hpp"
#include "solvers/heat/materials.hpp"

namespace quench::heat {

// The fields that the balance reads: the state, as Enthalpy encodes it; the highest temperature
// before that state; and the area of the solid's surface in each cell, per volume.
constexpr ArrayArg kU = ArrayArg::field("u", kReal);
constexpr ArrayArg kPeak = ArrayArg::field("peak", kReal);
constexpr ArrayArg kArea = ArrayArg::field("area", kReal);

struct BalanceOptions {
  double reference = 0;
  bool keeps_peak = false;     // in kPeak
  bool measured_area = false;  // in kArea; otherwise the surface has the staircase's area
  std::optional<MaterialIndex> material_index{};
};

class FiniteVolumeBalance {
 public:
  // Plans what it wants stored in `tables`.
  FiniteVolumeBalance(const CellCoordinates& cells, const Model& model,
                      const BalanceOptions& options, CoefficientCache& cache);

  // One of the formulas below for another state, and on the clock of that number.
  // `peak` is the highest temperature before that state.
  [[nodiscard]] static formula::Expr at(const formula::Expr& expr, const formula::Expr& u,
                                        const formula::Expr& peak, int clock = 0);

  [[nodiscard]] static bool reads_state(const formula::Expr& leaf);

  // A formula of the deck's fields, in this state.
  [[nodiscard]] formula::Expr resolved(const formula::Expr& expr) const;

  double reference;
  Enthalpy enthalpy;
  formula::Expr temperature;  // less the reference
  formula::Expr liquid_fraction;
  formula::Expr peak;

  formula::Expr inside;
  formula::Expr capacity;  // for u
  formula::Expr inverse_capacity;
  std::array<formula::Expr, kAxes> conductivity;
  std::array<formula::Expr, kAxes> conductance;  // to the cell below; 0 at a face of the box
  formula::Expr broken_faces;                    // how many to other cells conduct nothing
  std::array<BoundaryFlux, kFaces>
      boundary_fluxes;  // as if insulated, where the cell has no such face

  formula::Expr supply;      // the inflows and the source
  formula::Expr sink_slope;  // how fast that falls as the cell warms
  formula::Expr power;       // the supply and the conduction
  // du/dt is their product. A uniform conductance is in the first, which saves work at every point.
  formula::Expr rate_factor;
  formula::Expr scaled_rhs;
  formula::Expr stiffness;  // its largest value bounds the fastest rate of decay

 private:
  [[nodiscard]] formula::Expr of_temperature(const formula::Expr& expr) const;
  void add_box_faces(const CellCoordinates& cells, const Model& model, const Materials& materials);
  void add_surface(const CellCoordinates& cells, const Model& model, const Materials& materials,
                   bool measured_area, CoefficientCache& cache);
  void add_conduction(const CellCoordinates& cells, const Model& model, const Materials& materials,
                      int axis);
  void finish_power();
  void add_boundary_flux(int face, const formula::Expr& touches, const BoundaryFlux& boundary_flux);

  // By uniform conductance: the temperatures beyond the faces that have it.
  std::map<double, std::vector<formula::Expr>> neighbours_;
};

}  // namespace quench::heat
