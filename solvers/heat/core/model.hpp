// The heat equation as a deck states it for one stage,
//
//   capacity dT/dt = div(conductivity grad T) + source,
//
// with its boundary conditions, and the substitutions that the solver makes in its formulas.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "solvers/heat/core/capacity_table.hpp"
#include "solvers/heat/core/cut_cells.hpp"
#include "solvers/mesh/boundary_conditions.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/stage/integrals.hpp"
#include "solvers/stage/stage.hpp"

namespace quench::heat {

// The variables that a deck's formulas may name. The first three are the state. Outputs may also
// use those that follow from it, and boundary conditions the outward normal.
enum VariableId : std::uint8_t {
  kTemperature = 0,
  kPeakTemperature = 1,
  kLiquidFraction = 2,
  kFacePeak = 3,                // the highest temperature so far of a cell's boundary faces
  kRate = 4,                    // dT/dt
  kFlux = 5,                    // by axis
  kGradient = kFlux + kAxes,    // by axis: minus the flux over the cell's conductivity
  kNormal = kGradient + kAxes,  // by axis
  kVariables = kNormal + kAxes,
};
// The difference in T between the two cells of a face, which no deck can name.
constexpr VariableId kSpanOfT = kVariables;
constexpr int kDeckFields = 3;
constexpr std::array<const char*, kDeckFields + 1> kFieldNames{"T", "T_peak", "liquid_fraction",
                                                               "T_peak_of_faces"};

constexpr VariableId along(VariableId first, int axis) {
  return static_cast<VariableId>(first + axis);
}

// Faces are numbered as those of the box, followed by the surface of the solid, and then by the
// named pieces of that surface.
constexpr int kSurface = kBoxFaces;
constexpr std::array<const char*, kSurface + 1> kFaceNames{"x_min", "x_max", "y_min",  "y_max",
                                                           "z_min", "z_max", "surface"};

// The boundary condition at a face: a given temperature (Dirichlet), or else a given inflow per
// area (Neumann, or Robin if it depends on T),
//
//   flux + convection (ambient - T) + emissivity sigma (ambient^4 - T^4).
//
// The steppers, the steady solve and the flow columns see only the BoundaryFlux that results.
// docs/architecture.md says how to add a kind of condition.
struct Face {
  std::optional<Formula> temperature;
  Formula flux;
  Formula convection;
  Formula emissivity;
  Formula ambient;
  std::string origin;
  std::string name;
  std::optional<Formula> where;  // of a named piece of the surface

  [[nodiscard]] std::vector<Formula*> coefficients() {
    if (temperature) return {&*temperature};
    return {&flux, &convection, &emissivity, &ambient};
  }
  [[nodiscard]] std::vector<Formula> formulas() const {
    if (temperature) return {*temperature};
    return {flux, convection, emissivity, ambient};
  }
  [[nodiscard]] bool is_insulated() const {
    return !temperature && flux.value.re.is(0) && convection.value.re.is(0) &&
           emissivity.value.re.is(0);
  }
  // The rule for ghost cells when outputs take derivatives. A given inflow has no simple ghost
  // value, so its ghosts are extrapolated.
  [[nodiscard]] FaceCondition for_differences() const {
    if (temperature) return {FaceCondition::Kind::kDirichlet, temperature->value};
    return {is_insulated() ? FaceCondition::Kind::kNeumann : FaceCondition::Kind::kExtrapolate};
  }
};

// The ends of the melting range of a material that does not melt.
constexpr double kNeverMelts = 1e30;

struct Melting {
  Formula latent_heat;
  Formula solidus;
  Formula liquidus;
};

// A total power, which is spread evenly over a region of the solid.
struct RegionPower {
  Expr region;
  Formula power;
};

// A thermal resistance between two materials, by their numbers.
struct Contact {
  std::array<int, 2> between;
  double resistance;
  std::string origin;
};

// The resistance between two materials, by their numbers, or 0.
double contact_resistance(std::span<const Contact> contacts, double first, double second);

// kCheaper stands for whichever of RKL2 and implicit steps costs less.
enum class Method : std::uint8_t { kRkl2, kEuler, kImplicit, kCheaper };

// All formulas are real.
struct Model {
  std::array<Formula, kAxes> conductivity;  // 0 along the axes that the grid lacks
  bool is_isotropic = true;
  Formula capacity;
  Formula source;
  std::optional<Formula> solid;
  std::optional<Melting> melting;
  std::vector<RegionPower> powers;
  Expr material = 0;  // the number of the material, from 1, or 0 in the background
  std::vector<Contact> contacts;
  // Whether a stage with its own grid also sets the solid, or what stores heat in it.
  bool has_new_materials = false;
  double absolute_zero = 0;
  bool has_absolute_zero = false;         // whether the deck gives it
  std::vector<Face> faces{kSurface + 1};  // a periodic face counts as insulated
  // The jump T(x + L) - T(x) along each periodic axis, as a formula of time.
  std::array<std::optional<Formula>, kAxes> jumps;

  bool keeps_surface_peak = false;
  std::array<bool, kAxes> keeps_gradient{};  // whether an output reads kGradient
  Expr part = 1;                             // see inside()
  // averaged() sets the next five members.
  std::vector<Expr> integrands;  // see Interpolation
  Integrals integrals;           // the source loads these
  Expr coupling = 0;             // see integral_coupling.hpp
  CutCells cuts;
  std::optional<CapacityTable> capacity_table;

  Method method = Method::kRkl2;
  std::string dt_origin;

  // The conductivity along each axis, or only the first if the material is isotropic.
  [[nodiscard]] std::span<const Formula> distinct_conductivities() const {
    return std::span(conductivity).first(is_isotropic ? 1 : kAxes);
  }
  // The formulas that apply within the solid.
  [[nodiscard]] std::vector<Formula> volume_formulas() const {
    std::vector<Formula> all(distinct_conductivities().begin(), distinct_conductivities().end());
    all.insert(all.end(), {capacity, source});
    if (melting) all.insert(all.end(), {melting->latent_heat, melting->solidus, melting->liquidus});
    for (const RegionPower& region : powers) all.push_back(region.power);
    return all;
  }
  // The volume formulas, the solid's mask, and the boundary conditions.
  [[nodiscard]] std::vector<Formula> formulas() const {
    std::vector<Formula> all = volume_formulas();
    if (solid) all.push_back(*solid);
    for (const Face& face : faces) std::ranges::copy(face.formulas(), std::back_inserter(all));
    for (const std::optional<Formula>& jump : jumps) {
      if (jump) all.push_back(*jump);
    }
    return all;
  }
  [[nodiscard]] bool has_latent_heat() const {
    return melting && !melting->latent_heat.value.re.is(0);
  }
  [[nodiscard]] int face_count() const { return static_cast<int>(faces.size()); }
  // Whether heat crosses that piece of the solid's surface, or outputs read its temperature.
  [[nodiscard]] bool is_traced(int face) const {
    return face > kSurface || !faces[face].is_insulated() || keeps_surface_peak;
  }
  [[nodiscard]] bool has_surface() const {
    return !inside().is_constant() && is_traced(face_count() - 1);
  }
  // 1 in the solid and 0 elsewhere.
  [[nodiscard]] Expr shape() const { return solid ? equal(equal(solid->value.re, 0), 0) : 1; }
  // 1 at the centres of the cells that have a temperature, and 0 at the others.
  [[nodiscard]] const Expr& inside() const { return part; }
  // The number of the face to which a point of the solid's surface belongs.
  [[nodiscard]] Expr surface_number() const;
  // The resistance between two materials, given by their numbers.
  [[nodiscard]] Expr contact_between(const Expr& first, const Expr& second) const;
};

// `expr` with one of the deck's fields replaced by `value`.
Expr with(const Expr& expr, VariableId field, const Expr& value);
bool uses(const Expr& expr, VariableId field);
// A formula with typical values in place of the fields: 300 for a temperature, and 0.5 for any
// other. Averaging judges by these values whether the cells resolve it.
Expr at_typical_state(const Expr& formula);

// Whether two formulas are written alike, as those of two stages may be.
bool are_same(const Expr& a, const Expr& b);

// The outward normal of a face of the box.
inline std::array<Expr, kAxes> normal_of(int face) {
  std::array<Expr, kAxes> normal;
  normal.at(face / 2) = face % 2 == 0 ? -1 : 1;
  return normal;
}
bool is_normal(const Expr& leaf);
Expr with_normal(const Expr& expr, const std::array<Expr, kAxes>& normal);

// A tiny step from a centre, as a share of a cell, in a direction in which no usual surface runs.
constexpr std::array kOffCentre{1e-7, 1.41e-7, 1.73e-7};

// The mask of a shape at the centres of a grid. A centre that lies on the shape's surface is
// outside, and one on a seam between two of its pieces is inside, however the coordinates round.
Expr part_of(const Expr& shape, const Grid& grid);

// Whether `expr` is the same at all times and in all states.
inline bool is_static(const Expr& expr) { return !expr.uses().data && !expr.uses().scalars; }

// -d expr / dT, or 0 where that is not finite, as for sqrt(T) at 0.
Expr sink_slope_of(const Expr& expr);

}  // namespace quench::heat
