// The finite-volume heat balance of one cell, as formulas of the state kU and of the clock:
//
//   capacity du/dt = sum over faces of conductance (T_beyond - T) + boundary inflows + source.
//
// Powers, conductances and capacities are per Grid::cell_volume(). The two cells of a face compute
// its flow from the same two factors, so what one loses the other gains, to rounding. Every kernel
// of the heat solver is built from these formulas, and boundary conditions enter them only as
// BoundaryFlux values.
#pragma once

#include <map>

#include "solvers/heat/balance/boundary_flux.hpp"
#include "solvers/heat/balance/enthalpy.hpp"
#include "solvers/heat/balance/materials.hpp"

namespace quench::heat {

// The fields that the balance reads, beside kArea: the state, as Enthalpy encodes it, and the
// highest temperature before that state.
constexpr ArrayArg kU = ArrayArg::field("u", kReal);
constexpr ArrayArg kPeak = ArrayArg::field("peak", kReal);

// The maximum of FiniteVolumeBalance::stiffness, in the kernels that find it.
constexpr ResultName kStiffness{"stiffness"};

inline bool reads_state(const Expr& leaf) {
  return kU.is_loaded_by(leaf) || kPeak.is_loaded_by(leaf);
}

// A formula of the balance, with `u` and `peak` in place of kU and kPeak, and on the kernel's clock
// of that number. Kernels that fuse several steps use it for each later step.
Expr at_state(const Expr& expr, const Expr& u, const Expr& peak = kPeak.re(), int clock = 0);

struct BalanceOptions {
  Expr reference = 0;          // the temperature that u is measured from
  bool keeps_peak = false;     // whether kPeak exists
  bool measured_area = false;  // whether kArea does; if not, the surface has the staircase's area
  MaterialCodes material_codes{};
};

class FiniteVolumeBalance {
 public:
  // Adds the static coefficients to `cache`, which the caller must fill.
  FiniteVolumeBalance(const CellCoordinates& cells, const Model& model,
                      const BalanceOptions& options, CoefficientCache& cache);

  // A formula of the deck's fields, as one of the state.
  [[nodiscard]] Expr resolved(const Expr& expr) const;

  Expr reference;
  Enthalpy enthalpy;
  Expr temperature = enthalpy.temperature(kU.re());  // relative to the reference
  Expr liquid_fraction = enthalpy.liquid_fraction(kU.re());
  Expr peak;  // the highest temperature so far, this state included

  Expr inside;    // 1 in the solid
  Expr capacity;  // the heat for each unit of u
  Expr inverse_capacity;
  std::array<Expr, kAxes> conductivity;
  std::array<Expr, kAxes> conductance;  // to the cell below; 0 at a face of the box
  Expr broken_faces;                    // how many of the faces to other cells conduct nothing
  // The flux through each boundary face. In a cell that does not touch a face, it is that of an
  // insulated one.
  std::vector<BoundaryFlux> boundary_fluxes;
  std::vector<SurfaceCells> surfaces;  // by face, from the solid's surface on
  // The power that enters through each boundary face. Periodic faces with a jump have one too.
  std::vector<Expr> flows;
  std::array<Expr, kAxes> flux;  // -conductivity grad T: the mean over the cell's two faces

  Expr source;
  Expr supply;      // the boundary inflows and the source
  Expr sink_slope;  // -d supply / dT, the diagonal term of the Jacobian; never negative
  Expr power;       // the supply and the conduction
  // du/dt = rate_factor scaled_rhs. A uniform conductance is in the factor, which saves work at
  // every point.
  Expr rate_factor;
  Expr scaled_rhs;
  Expr stiffness;  // its maximum bounds the fastest rate of decay (Gershgorin)

 private:
  // Resolves all the deck's fields but T, which a face takes at another temperature than the
  // cell's.
  [[nodiscard]] Expr of_temperature(const Expr& expr) const;
  void add_box_faces(const CellCoordinates& cells, const Model& model, const Materials& materials);
  void add_surface(const CellCoordinates& cells, const Model& model, bool measured_area,
                   CoefficientCache& cache);
  void add_conduction(const CellCoordinates& cells, const Model& model, const Materials& materials,
                      int axis);
  void set_flux(const CellCoordinates& cells, const Model& model, int axis,
                const std::array<Expr, 2>& inflows);
  void finish_power();
  void finish_flows(const Model& model);
  void add_boundary_flux(int face, const Expr& touches, const BoundaryFlux& given);

  // For each uniform conductance, the temperatures beyond the faces that have it.
  std::map<double, std::vector<Expr>> neighbours_;
  std::array<Expr, kAxes> shrinking_{1, 1, 1};  // see flux_beside_edge
};

// The sum of the magnitudes of the terms of a cell's supply.
Expr gross_supply_of(const FiniteVolumeBalance& balance);

}  // namespace quench::heat
