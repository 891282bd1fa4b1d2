// The coefficients, during one stage, of
//
//   i hbar dpsi_a/dt = (1 - i damping) (H psi - mu psi)_a - i hbar (loss_a / 2) psi_a + noise.
//
// Kinetic, LocalTerms and LongRange each say what their part of H is.
#pragma once

#include <map>

#include "solvers/base/members.hpp"
#include "solvers/gpe/core/search.hpp"
#include "solvers/gpe/core/units.hpp"
#include "solvers/stage/integrals.hpp"
#include "solvers/stage/stage.hpp"
#include "solvers/stage/state.hpp"

namespace quench::gpe {

constexpr int kMaxComponents = kMaxCarried;

using Values = std::vector<Value>;  // one for each component
using FormulaMatrix = std::vector<std::vector<Formula>>;

enum class Method : std::uint8_t { kSplitStep, kSplitStep4, kStencil };

// What the local split step needs of padded slabs.
struct Halo {
  Index3 depth;       // for a cut across each axis
  double longest_dt;  // the step for which that suffices
};

struct Dipolar {
  enum class Kernel : std::uint8_t { kIsolated, kSphere, kPeriodic };

  FormulaMatrix strength;
  std::array<Formula, kAxes> direction;  // a unit vector
  Kernel kernel = Kernel::kIsolated;
  double radius = 0;           // where kSphere truncates the kernel
  AxisSet isolated_axes = 0;   // the axes of the grid along which kIsolated has no images
  std::vector<double> widths;  // of psi's Gaussian along each axis that the grid lacks
  std::string origin;  // for messages: the radius's place in the deck, or else [gpe.dipolar]'s

  [[nodiscard]] bool is_isolated_along(int axis) const {
    return (isolated_axes & axis_bit(axis)) != 0;
  }
  // Whether the kernel needs a DipolarTable.
  [[nodiscard]] bool is_tabulated() const { return isolated_axes != 0 || !widths.empty(); }
  // The integral of the squared density along the missing axes, for a unit norm. In 3D it is 1.
  [[nodiscard]] double transverse_overlap() const;
};

// The constraints of a ground state: the total norm, and either each norm or the magnetization.
struct Norms {
  double total = 1;
  std::vector<double> each{};  // by component; empty if only the total is fixed
  std::optional<double> magnetization{};
  std::string origin{};
};

struct Model {
  Units units;  // of everything here, and of the solver's psi
  double hbar = 1;
  Method method = Method::kSplitStep;
  std::optional<Halo> halo;  // set if the split step is the local one
  int order = 4;             // the finite differences' order
  Norms norms;
  Search search;  // of a ground state

  // The next four lists have an entry for each component.
  std::vector<double> mass;
  std::vector<Formula> potential;
  std::vector<Formula> loss;
  std::vector<Formula> chemical_potential;

  FormulaMatrix g;
  FormulaMatrix coupling;  // the only coefficient that may be complex
  Formula extra_energy;    // like the loss, it may depend on the densities
  Formula spin_exchange;

  // The next coefficients, like the chemical potentials, may depend on time but not on position.
  Formula rotation;
  std::array<Formula, kAxes> frame_velocity;
  Formula damping;
  Formula temperature;
  std::optional<Dipolar> dipolar;
  Formula nonlocal;  // the transform of a pair potential, as a formula of the wavenumbers
  std::array<Expr, kAxes> long_wave;  // a wave vector at which checks follow that formula in time
  bool reports_nonlocal = false;      // whether the deck has that key, and so its column

  bool holds_norm = false;       // whether mu is adjusted so that damping conserves the norm
  std::optional<double> cutoff;  // the largest wavenumber of the projected GPE or the SPGPE
  formula::Key noise_key{};

  [[nodiscard]] int components() const { return static_cast<int>(mass.size()); }
  [[nodiscard]] bool is_stochastic() const { return !temperature.value.re.is(0); }
  [[nodiscard]] bool has_loss() const;
  [[nodiscard]] bool has_nonlocal() const { return !nonlocal.value.is(0); }
  [[nodiscard]] bool has_long_range() const { return dipolar || has_nonlocal(); }
  // Whether H depends on psi.
  [[nodiscard]] bool interacts() const;
  // Whether H depends on psi in each member of a batch, since a scan may pass through an ideal gas.
  [[nodiscard]] ByMember<bool> members_interact(Index members) const;
  // Whether atoms pass from one component to another.
  [[nodiscard]] bool mixes() const;
  // Whether each component's norm is conserved by a mu of its own.
  [[nodiscard]] bool holds_each_norm() const { return !norms.each.empty() && !mixes(); }
  // Every coefficient of the equation, for changing in place.
  std::vector<Formula*> formulas();
  // Copies of the coefficients. Of the nonlocal symbol, there are only its formulas of time.
  [[nodiscard]] std::vector<Formula> coefficients() const;

  // The model as the stage's method uses it. A ground state sees H alone, with the clock stopped.
  [[nodiscard]] Model as_seen_by(const Stage& stage) const;
  // The model with loads of `integrals` in place of those in its potentials.
  [[nodiscard]] Model loading(Integrals& integrals) const;
  [[nodiscard]] Model rewritten(Rewriter rewriter) const;
};

inline const Expr& real(const Formula& formula) { return formula.value.re; }

// The name of a component's quantity: "psi" if there is one, or else "psi1", "psi2", ...
std::string component_name(const std::string& name, int component, int components);

// The fields as a deck's formulas name them. Each component has three variables.
std::map<std::string, Value> fields(int components);
enum VariableKind : std::uint8_t { kRePsi, kImPsi, kDensity, kVariableKinds };
Expr variable(int component, VariableKind kind);
Variables variables_of(int components);  // their definitions
// The values of the variables in the deck's units, given those in the solver's.
Variables variables_for_user(Variables own, const Units& units);
// `formula` with each density outside a derivative spelt as |psi|^2.
Expr in_terms_of_psi(const Expr& formula);
// `formula` with each |psi|^2 spelt as the density.
Expr in_terms_of_densities(const Expr& formula);
// `formula` with its density variables replaced by `n`.
Expr at_densities(const Expr& formula, std::span<const Expr> n);

std::vector<Expr> densities(const Values& psi);
Expr total_density(const Values& psi);
// Re(conj(a) b), summed over the components.
Expr real_dot(const Values& a, const Values& b);

}  // namespace quench::gpe
