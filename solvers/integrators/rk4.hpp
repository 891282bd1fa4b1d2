// The classical Runge-Kutta method for du/dt = f(u, t) on finite differences, in terms of its
// stages' values alone, which moves a quarter less memory than summing their rates:
//
//   a = u + dt/2 f(u),   b = u + dt/2 f(a),   c = u + dt f(b),
//   u' = u + ((a - u) + 2 (b - u) + (c - u)) / 3 + dt/6 f(c).
//
// In single precision those differences would round a small step away. There it sums the rates,
// dt (f(u) + 2 f(a) + 2 f(b) + f(c)) / 6, onto the remainder of a compensated sum.
//
// A kernel fuses one, two or all four of the stages, which changes no bit of the result.
// Integrals in the rates are taken of each stage's values, and white noise is drawn once a step.
#pragma once

#include <functional>

#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/fields/field_pool.hpp"
#include "solvers/integrators/compensated_sum.hpp"
#include "solvers/integrators/stencil_noise.hpp"
#include "solvers/stage/stage.hpp"
#include "solvers/stage/state.hpp"

namespace quench {

// The equations du/dt = f(u, t), and how their operators are discretized.
struct SemiDiscreteSystem {
  // Formulas of the state's fields, the clock, and any scalars that an Rk4::StageScalars binds.
  std::vector<Value> rates;
  DifferenceScheme scheme;
  std::vector<bool> complex;  // whether each field is stored complex, which its rate need not be

  [[nodiscard]] Ghosts ghosts() const { return {scheme.conditions, complex}; }
};

class Rk4 {
 public:
  static constexpr int kStages = 4;

  // Binds the scalars that depend on a stage's values as a whole, such as an integral of them.
  using StageScalars = std::function<Bindings(std::span<Field* const> values, const Clock& clock)>;

  static std::string describe(int order);
  // The workspace of a stepper with that state, its remainders and its control of steps included.
  static Workspace workspace(const Stage& stage, FieldCount state, Precision precision);
  // A halo that is deep enough for the spectral tail, and for as many fused stages as could pay.
  static Index3 halo(const Grid& grid, const SemiDiscreteSystem& system);
  static Index cache_bytes(const Mesh& mesh, const SemiDiscreteSystem& system);

  // `halos` must outlive the integrator.
  Rk4(Domain& domain, const SemiDiscreteSystem& system, HaloExchange& halos,
      int max_fused_stages = kStages, StageScalars stage_scalars = {});

  // Collective. Takes `count` steps, with work fields from the domain's pool.
  void advance(const FieldSet& u, const FieldSet& remainders, const Steps& steps, Index count);

 private:
  // The kernel of `count` stages from `first` on.
  [[nodiscard]] StencilKernelSpec kernel_of(int first, int count) const;
  void add_steps(int first, int count, StencilKernelSpec& spec) const;
  void add_compensated_steps(int first, int count, StencilKernelSpec& spec) const;
  [[nodiscard]] bool can_fuse(int count) const;

  // The arrays come in four sets, for u, a, b and c, each with an array for every field.
  [[nodiscard]] ArrayArg array(int set, int field) const;
  [[nodiscard]] std::vector<Value> loads(int set) const;
  // A sum of rates needs only the latest stage's values, so c takes the place of a, and leaves its
  // own set to the remainders.
  [[nodiscard]] int set_of_stage(int stage) const { return compensates_ && stage == 3 ? 1 : stage; }
  // The result replaces u, unless the kernel fuses stages and so reads u's neighbours.
  [[nodiscard]] int set_of_result(int count) const { return count == 1 ? 0 : set_of_stage(3); }

  Domain& domain_;
  bool compensates_ = is_compensated(domain_.precision());
  int fields_;
  Ghosts ghosts_;
  StageScalars stage_scalars_;
  CoefficientCache cache_;
  Integrals integrals_;
  DiscretizedFormulas rates_;
  std::optional<StencilNoise> noise_;
  std::vector<StencilKernel> kernels_;
};

}  // namespace quench
