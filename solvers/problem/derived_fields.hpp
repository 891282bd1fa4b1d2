// The operators in a stage's outputs or its `apply`, worked out into fields beside the state: by
// transforms on slabs, and by the problem's differences on blocks. The formulas see them as further
// variables.
#pragma once

#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/problem/problem.hpp"

namespace quench {

class DerivedFields {
 public:
  static constexpr int kMostFields = kFieldSlots - kFirstDerivedSlot;

  static int fields_for(std::span<const formula::Expr> operators, const Problem& problem,
                        std::size_t stage, bool on_slabs);
  // What a problem must allow for, for either list. Neither takes memory on the device.
  static int fields_needed(const Problem& problem, std::size_t stage, bool on_slabs);
  static Index3 halo(const Problem& problem, std::size_t stage, Index3 least = {});

  DerivedFields(Domain& domain, const Problem& problem, std::size_t stage,
                std::span<const formula::Expr> operators);

  // The problem's, and then these.
  [[nodiscard]] const Variables& variables() const { return variables_; }
  [[nodiscard]] Interpolation extended(Interpolation own) const;

  // Collective. The state, with the derived fields.
  State of(State state, const Clock& clock);

 private:
  void prepare_differences(const std::vector<formula::Value>& operators,
                           const DifferenceScheme& scheme);

  Domain& domain_;
  const Stage& stage_;
  std::size_t count_;
  Variables variables_;
  int fields_ = 0;
  std::vector<GridKernel> sweeps_;
  CoefficientCache no_cache_;
  std::optional<HaloExchange> halos_;
  std::optional<StencilKernel> stencil_;
};

// The state at a stage's start, with those operators worked out. The domain must have the fields to
// spare.
struct StateBeforeStage {
  StateBeforeStage(Domain& domain, const Problem& problem, std::size_t stage,
                   std::vector<Field*> fields, std::span<const formula::Expr> operators);

  Variables variables;
  State state;
};

}  // namespace quench
