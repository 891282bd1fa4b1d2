// The operators in a stage's outputs or its `apply`, worked out into fields beside the state: by
// transforms in a spectral stage, and by the problem's differences in a stencil. The formulas see
// the results as further variables.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/operators/spectral_operators.hpp"
#include "solvers/problem/problem.hpp"

namespace quench {

class DerivedFields {
 public:
  static constexpr int kMostFields = 128;

  // The number of work fields that these operators need.
  static FieldCount fields_for(std::span<const Expr> operators, const Problem& problem,
                               std::size_t stage);
  // The fields and the halo that a stage must allow for, for its outputs and its `apply`.
  static FieldCount fields_needed(const Problem& problem, std::size_t stage);
  static Index3 halo(const Problem& problem, std::size_t stage, Index3 least);

  DerivedFields(Domain& domain, const Problem& problem, std::size_t stage,
                std::span<const Expr> operators);

  // The problem's variables, and then one for each operator.
  [[nodiscard]] const Variables& variables() const { return variables_; }
  // The problem's interpolation, extended to those variables.
  [[nodiscard]] Interpolation extended(Interpolation own) const;

  // Collective. Gives the state, with the derived fields.
  State of(State state, const Clock& clock);

 private:
  void prepare_transforms(const std::vector<Value>& operators, const StageModel& model);
  void prepare_differences(std::span<const Expr> operators, const Problem& problem,
                           const StageModel& model);

  Domain& domain_;
  const Stage& stage_;
  std::size_t count_;
  Variables variables_;
  FieldCount fields_;
  std::unique_ptr<SpectralOperators> transforms_;
  std::optional<HaloExchange> halos_;
  std::optional<StencilKernel> stencil_;
  Integrals integrals_{stage_.grid, stage_.solid_mask};  // of a stencil
  std::optional<GridKernel> spreading_;  // fills a spectral stage's fields for its integrals
};

// Collective. The variables and the state at a stage's start, with those operators worked out. The
// domain must have the fields to spare.
std::pair<Variables, State> initial_derived_fields(Domain& domain, const Problem& problem,
                                                   std::size_t stage, FieldSet fields,
                                                   std::span<const Expr> operators);

}  // namespace quench
