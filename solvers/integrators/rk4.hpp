// The classical Runge-Kutta method for du/dt = f(u, t) on finite differences, in terms of its
// stages' values alone, which moves a quarter less memory than summing their rates:
//
//   a = u + dt/2 f(u),   b = u + dt/2 f(a),   c = u + dt f(b),
//   u' = u + ((a - u) + 2 (b - u) + (c - u)) / 3 + dt/6 f(c).
//
// In single precision those differences would round a small step away. There it sums the rates,
// dt (f(u) + 2 f(a) + 2 f(b) + f(c)) / 6, onto the remainder of a compensated sum.
//
// A pass holds one, two or all four of these. That changes no bit.
#pragma once

#include <functional>

#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/operators/finite_differences.hpp"
#include "solvers/stage/stage.hpp"

namespace quench {

struct SemiDiscreteSystem {
  // Of the fields in the first slots, the clock, and any scalars of a StageScalars's, which follow
  // it.
  std::vector<formula::Value> rates;
  DifferenceScheme scheme;
};

class Rk4 {
 public:
  static constexpr int kStages = 4;
  static constexpr int kArraysOfField = 4;  // with the field itself, and any remainder

  // Gives the scalars that depend on a stage's values as a whole.
  using StageScalars =
      std::function<std::vector<double>(std::span<Field* const> values, const Clock& clock)>;

  static std::string describe(int order);
  // Enough for the most stages in a pass that could pay.
  static Index3 halo(const Grid& grid, const SemiDiscreteSystem& system);
  static Index table_bytes(const Grid& grid, const SemiDiscreteSystem& system,
                           const Decomposition& split, Precision precision);

  Rk4(Domain& domain, const Stage& stage, const SemiDiscreteSystem& system,
      int max_fused_stages = kStages, StageScalars stage_scalars = {});

  // Collective. From step `first` to step `end`. Takes its other arrays from the domain meanwhile.
  void advance(std::span<Field* const> u, std::span<Field* const> remainders, Index first,
               Index end);

 private:
  // The stages from `first`.
  [[nodiscard]] StencilSpec kernel_of(const DiscretizedFormulas& rates, int first, int count) const;
  void add_steps(const DiscretizedFormulas& rates, int first, int count, StencilSpec& spec) const;
  void add_compensated_steps(const DiscretizedFormulas& rates, int first, int count,
                             StencilSpec& spec) const;
  // The slots come in sets, with one for each field.
  [[nodiscard]] std::vector<formula::Value> loads(int set) const;
  [[nodiscard]] int set_of_stage(int stage) const;
  [[nodiscard]] int set_of_result(int count) const;
  [[nodiscard]] bool can_fuse(const DiscretizedFormulas& rates, int count) const;

  Domain& domain_;
  const Stage& stage_;
  int fields_;
  BoundaryConditions conditions_;
  StageScalars stage_scalars_;
  CoefficientCache cache_;
  HaloExchange halos_;
  std::vector<StencilKernel> kernels_;
};

}  // namespace quench
