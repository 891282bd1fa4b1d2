// The classical Runge-Kutta method for du/dt = f(u, t) on finite differences, in terms of its
// stages' values alone, which moves a quarter less memory than summing their rates:
//
//   a = u + dt/2 f(u),   b = u + dt/2 f(a),   c = u + dt f(b),
//   u' = u + ((a - u) + 2 (b - u) + (c - u)) / 3 + dt/6 f(c).
//
// In single precision those differences would round a small step away. There it sums the rates,
// dt (f(u) + 2 f(a) + 2 f(b) + f(c)) / 6, onto the remainder of a compensated sum.
//
// A kernel holds one, two or all four of the stages, which changes no bit.
#pragma once

#include <functional>

#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/operators/finite_differences.hpp"
#include "solvers/stage/stage.hpp"
#include "solvers/stage/state.hpp"
#include "solvers/stage/workspace.hpp"

namespace quench {

struct SemiDiscreteSystem {
  // Formulas of the state's fields, the clock, and any scalars that an Rk4::StageScalars binds.
  std::vector<formula::Value> rates;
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
  // The workspace of a stepper with that state, its remainders included.
  static Workspace workspace(FieldCount state, Precision precision);
  // A halo that is deep enough for the most stages in a kernel that could pay.
  static Index3 halo(const Grid& grid, const SemiDiscreteSystem& system);
  static Index cache_bytes(const Mesh& mesh, const SemiDiscreteSystem& system);

  // `halos` must outlive the integrator.
  Rk4(Domain& domain, const Stage& stage, const SemiDiscreteSystem& system, HaloExchange& halos,
      int max_fused_stages = kStages, StageScalars stage_scalars = {});

  // Collective. Steps from `first` to `end`, with further arrays from the domain meanwhile.
  void advance(std::span<Field* const> u, std::span<Field* const> remainders, Index first,
               Index end);

 private:
  // The kernel of `count` stages from `first` on.
  [[nodiscard]] StencilKernelSpec kernel_of(const DiscretizedFormulas& rates, int first,
                                            int count) const;
  void add_steps(const DiscretizedFormulas& rates, int first, int count,
                 StencilKernelSpec& spec) const;
  void add_compensated_steps(const DiscretizedFormulas& rates, int first, int count,
                             StencilKernelSpec& spec) const;
  [[nodiscard]] bool can_fuse(const DiscretizedFormulas& rates, int count) const;

  // The arrays come in four sets, each with an array for every field.
  [[nodiscard]] ArrayArg array(int set, int field) const;
  [[nodiscard]] std::vector<formula::Value> loads(int set) const;
  [[nodiscard]] int set_of_stage(int stage) const;
  [[nodiscard]] int set_of_result(int count) const;

  Domain& domain_;
  const Stage& stage_;
  int fields_;
  Ghosts ghosts_;
  StageScalars stage_scalars_;
  CoefficientCache cache_;
  std::vector<StencilKernel> kernels_;
};

}  // namespace quench
