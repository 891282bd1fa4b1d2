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

#include "solvers/description.hpp"
#include "solvers/differences/differences.hpp"
#include "solvers/domain/stencil_pass.hpp"

namespace quench {

struct System {
  // Of the fields in the first slots, the clock, and any scalars of a Steering's, which follow it.
  std::vector<formula::Value> rates;
  Differencing scheme;
};

class RungeKutta {
 public:
  static constexpr int kStages = 4;
  static constexpr int kArraysOfField = 4;  // with the field itself, and any remainder

  // Gives the scalars that depend on a stage's values as a whole.
  using Steering =
      std::function<std::vector<double>(std::span<Field* const> values, const Clock& clock)>;

  static std::string describe(int order);
  // Enough for the most stages in a pass that could pay.
  static Index3 halo(const Grid& grid, const System& system);
  static Index table_bytes(const Grid& grid, const System& system, const Decomposition& split,
                           Precision precision);

  RungeKutta(Domain& domain, const Stage& stage, const System& system,
             int most_stages_in_pass = kStages, Steering steering = {});

  // Collective. From step `first` to step `end`. Takes its other arrays from the domain meanwhile.
  void advance(std::span<Field* const> u, std::span<Field* const> remainders, Index first,
               Index end);

 private:
  // The stages from `first`.
  [[nodiscard]] StencilSpec pass_of(const Differenced& rates, int first, int count) const;
  void add_steps(const Differenced& rates, int first, int count, StencilSpec& spec) const;
  void add_compensated_steps(const Differenced& rates, int first, int count,
                             StencilSpec& spec) const;
  // The slots come in sets, with one for each field.
  [[nodiscard]] std::vector<formula::Value> loads(int set) const;
  [[nodiscard]] int set_of_stage(int stage) const;
  [[nodiscard]] int set_of_result(int count) const;
  [[nodiscard]] bool can_fuse(const Differenced& rates, int count) const;

  Domain& domain_;
  const Stage& stage_;
  int fields_;
  Borders borders_;
  Steering steering_;
  Tables tables_;
  Halos halos_;
  std::vector<StencilPass> passes_;
};

}  // namespace quench
