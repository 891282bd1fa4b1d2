// The coefficients, during one stage, of
//
//   i hbar dpsi_a/dt = (1 - i damping) (H psi - mu psi)_a - i hbar (loss_a / 2) psi_a + noise.
//
// Kinetic, LocalTerms and Dipoles each say what their part of H is.
#pragma once

#include <map>

#include "solvers/stage/stage.hpp"
#include "solvers/stage/variables.hpp"

namespace quench::gpe {

constexpr int kMaxComponents = kMaxCarried;

using Values = std::vector<formula::Value>;  // one for each component
using FormulaMatrix = std::vector<std::vector<Formula>>;

enum class Method : std::uint8_t { kSplitStep, kSplitStep4, kStencil };

struct Dipolar {
  enum class Kernel : std::uint8_t { kIsolated, kSphere, kPeriodic };

  Formula strength;
  std::array<Formula, kAxes> direction;  // of unit length
  Kernel kernel = Kernel::kIsolated;
  double radius = 0;   // of the sphere
  std::string origin;  // of the radius, or else of the table

  [[nodiscard]] bool is_isolated() const { return kernel == Kernel::kIsolated; }
};

// What a ground state holds.
struct Norms {
  double total = 1;
  std::vector<double> each{};  // of the components, or empty
  std::optional<double> magnetization{};
  std::string origin{};
};

struct Model {
  double hbar = 1;
  Method method = Method::kSplitStep;
  int order = 4;  // of the stencil
  Norms norms;

  // For each component.
  std::vector<double> mass;
  std::vector<Formula> potential;
  std::vector<Formula> loss;
  std::vector<Formula> chemical_potential;

  FormulaMatrix g;
  FormulaMatrix coupling;  // the only complex one
  Formula extra_energy;    // this and the loss may use the densities
  Formula spin_exchange;

  // Of time alone, like the chemical potentials.
  Formula rotation;
  std::array<Formula, kAxes> frame_velocity;
  Formula damping;
  Formula temperature;
  std::optional<Dipolar> dipolar;

  bool holds_norm = false;
  std::optional<double> cutoff;
  std::uint64_t noise_key = 0;

  [[nodiscard]] int components() const { return static_cast<int>(mass.size()); }
  [[nodiscard]] bool is_stochastic() const { return !temperature.value.re.is(0); }
  // Whether H depends on psi.
  [[nodiscard]] bool interacts() const;
  // Whether atoms pass from one component to another.
  [[nodiscard]] bool mixes() const;
  // Whether each component's norm is held by a mu of its own.
  [[nodiscard]] bool holds_each_norm() const { return !norms.each.empty() && !mixes(); }
  std::vector<Formula*> formulas();
  [[nodiscard]] std::vector<const Formula*> formulas() const;

  // A ground state sees H alone, with the clock stopped.
  [[nodiscard]] Model as_seen_by(const Stage& stage) const;
};

inline const formula::Expr& real(const Formula& formula) { return formula.value.re; }

// "psi" alone, or "psi1", "psi2", ...
std::string component_name(const std::string& name, int component, int components);

// The fields as a deck's formulas name them. Each component has three variables.
std::map<std::string, formula::Value> fields(int components);
enum VariableKind : std::uint8_t { kRePsi, kImPsi, kDensity, kVariableKinds };
formula::Expr variable(int component, VariableKind kind);
Variables variables_of(const Values& psi);
formula::Expr in_terms_of_psi(const formula::Expr& formula);
formula::Expr at_densities(const formula::Expr& formula, std::span<const formula::Expr> n);

std::vector<formula::Expr> densities(const Values& psi);
formula::Expr total_density(const Values& psi);
formula::Expr real_dot(const Values& a, const Values& b);

}  // namespace quench::gpe
