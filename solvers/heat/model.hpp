// capacity dT/dt = div(conductivity grad T) + source, as a deck states it for one stage.
#pragma once

#include <array>
#include <optional>

#include "solvers/mesh/boundary_conditions.hpp"
#include "solvers/stage/stage.hpp"

namespace quench::heat {

enum VariableId : std::uint8_t { kTemperature, kPeakTemperature, kLiquidFraction };
constexpr std::array<const char*, 3> kFieldNames{"T", "T_peak", "liquid_fraction"};

// The surface of the solid follows the box's faces.
constexpr int kSurface = kBoxFaces;
constexpr int kFaces = kSurface + 1;
constexpr std::array<const char*, kFaces> kFaceNames{"x_min", "x_max", "y_min",  "y_max",
                                                     "z_min", "z_max", "surface"};

// The condition at a face: a given temperature (Dirichlet), or else the inflow (Neumann or Robin)
//
//   flux + convection (ambient - T) + emissivity sigma (ambient^4 - T^4).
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
  // The condition that derivatives in outputs see. An inflow has no simple ghost, so they
  // extrapolate.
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

enum class Method : std::uint8_t { kRkl2, kEuler };

// All formulas are real.
struct Model {
  std::array<Formula, kAxes> conductivity;  // 0 along the axes that the grid lacks
  bool is_isotropic = true;
  Formula capacity;
  Formula source;
  std::optional<Formula> solid;
  std::optional<Melting> melting;
  double absolute_zero = 0;
  std::array<Face, kFaces> faces;  // a periodic one counts as insulated

  Method method = Method::kRkl2;
  std::string dt_origin;

  // Those that hold within the part.
  [[nodiscard]] std::vector<Formula> volume_formulas() const {
    std::vector<Formula> all(conductivity.begin(),
                             conductivity.begin() + (is_isotropic ? 1 : kAxes));
    all.insert(all.end(), {capacity, source});
    if (melting) all.insert(all.end(), {melting->latent_heat, melting->solidus, melting->liquidus});
    return all;
  }
  // Those, the part's own, and the faces'.
  [[nodiscard]] std::vector<Formula> formulas() const {
    std::vector<Formula> all = volume_formulas();
    if (solid) all.push_back(*solid);
    for (const Face& face : faces) {
      for (const Formula& formula : face.formulas()) all.push_back(formula);
    }
    return all;
  }
  [[nodiscard]] bool has_latent_heat() const {
    return melting && !melting->latent_heat.value.re.is(0);
  }
  // Whether heat can cross a surface that is not the box's.
  [[nodiscard]] bool has_surface() const {
    return !inside().is_constant() && !faces[kSurface].is_insulated();
  }
  // 1 in the part and 0 elsewhere.
  [[nodiscard]] formula::Expr inside() const {
    return solid ? equal(equal(solid->value.re, 0), 0) : 1;
  }
};

}  // namespace quench::heat
