// Keeps a step of the steady solve from jumping over what an evolution would not pass: a pole of
// the source or of a boundary's law, the end of a root's or a logarithm's domain, or a peak of the
// law's resistance to the step. Beyond each of them may lie another steady state, which is false or
// out of reach.
#pragma once

#include "solvers/heat/stage/stage_context.hpp"

namespace quench::heat {

class StepLimiter {
 public:
  explicit StepLimiter(StageContext& context);

  // Whether any law can stand in a step's way.
  [[nodiscard]] bool is_needed() const { return halving_.has_value(); }

  // Collective. `step` holds each cell's change of T, and is halved in each cell until it is safe.
  // Says whether any cell's was.
  bool shorten(Field& step);
  // Whether a pole, or the end of a domain, cut the last step short.
  [[nodiscard]] bool met_pole() const { return met_pole_; }
  // The largest change of T that the last step has kept.
  [[nodiscard]] double longest_step() const { return longest_step_; }

 private:
  StageContext& context_;
  std::optional<StencilKernel> halving_;
  bool met_pole_ = false;
  double longest_step_ = 0;
};

}  // namespace quench::heat
