// The heat equation as a deck states it for one stage,
//
//   capacity dT/dt = div(conductivity grad T) + source,
//
// with its boundary conditions, and the substitutions that the solver makes in its formulas.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "solvers/mesh/boundary_conditions.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/stage/stage.hpp"

namespace quench::heat {

// The fields that a deck's formulas may name.
enum VariableId : std::uint8_t { kTemperature, kPeakTemperature, kLiquidFraction };
constexpr std::array<const char*, 3> kFieldNames{"T", "T_peak", "liquid_fraction"};

// Faces are numbered as those of the box, followed by the surface of the solid.
constexpr int kSurface = kBoxFaces;
constexpr int kFaces = kSurface + 1;
constexpr std::array<const char*, kFaces> kFaceNames{"x_min", "x_max", "y_min",  "y_max",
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

struct Melting {
  Formula latent_heat;
  Formula solidus;
  Formula liquidus;
};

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
  double absolute_zero = 0;
  std::array<Face, kFaces> faces;  // a periodic face counts as insulated

  Method method = Method::kRkl2;
  std::string dt_origin;

  // The formulas that apply within the solid.
  [[nodiscard]] std::vector<Formula> volume_formulas() const {
    std::vector<Formula> all(conductivity.begin(),
                             conductivity.begin() + (is_isotropic ? 1 : kAxes));
    all.insert(all.end(), {capacity, source});
    if (melting) all.insert(all.end(), {melting->latent_heat, melting->solidus, melting->liquidus});
    return all;
  }
  // The volume formulas, the solid's mask, and the boundary conditions.
  [[nodiscard]] std::vector<Formula> formulas() const {
    std::vector<Formula> all = volume_formulas();
    if (solid) all.push_back(*solid);
    for (const Face& face : faces) std::ranges::copy(face.formulas(), std::back_inserter(all));
    return all;
  }
  [[nodiscard]] bool has_latent_heat() const {
    return melting && !melting->latent_heat.value.re.is(0);
  }
  // Whether heat can cross a surface that is not the box's.
  [[nodiscard]] bool has_surface() const {
    return !inside().is_constant() && !faces[kSurface].is_insulated();
  }
  // 1 in the solid and 0 elsewhere.
  [[nodiscard]] Expr inside() const { return solid ? equal(equal(solid->value.re, 0), 0) : 1; }
};

// `expr` with one of the deck's fields replaced by `value`.
Expr with(const Expr& expr, VariableId field, const Expr& value);
bool uses(const Expr& expr, VariableId field);

// Whether `expr` is the same at all times and in all states.
inline bool is_static(const Expr& expr) { return !expr.uses().data && !expr.uses().scalars; }

// -d expr / dT, or 0 where that is not finite, as for sqrt(T) at 0.
Expr sink_slope_of(const Expr& expr);

}  // namespace quench::heat
