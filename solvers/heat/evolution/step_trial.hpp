// What RKL2 and implicit steps share: the span of a step, its outcome, and the norm of its error.
#pragma once

#include "solvers/heat/stage/stage_context.hpp"
#include "solvers/integrators/step_controller.hpp"

namespace quench::heat {

struct StepSpan {
  double from;  // since the start of the stage
  double dt;
  Clock end;  // on the near side of any jump that the step lands on

  // The clock after that share of the step.
  [[nodiscard]] Clock clock_at(const Stage& stage, double share) const {
    const double elapsed = std::min(from + share * dt, end.stage_time);
    return {stage.start + elapsed, elapsed};
  }
};

// A step that may yet be rejected.
struct StepTrial {
  Field u;
  Field rate;  // du/dt at its end
  Field peak;
  Results results{};
};

// The range of the new u.
constexpr ResultName kLeastState{"least"};
constexpr ResultName kMostState{"most"};

// Whether u holds more than the temperature, as it does with latent heat.
inline bool has_nonlinear_enthalpy(const FiniteVolumeBalance& balance) {
  return !kU.is_loaded_by(balance.temperature);
}

class ErrorNorm {
 public:
  explicit ErrorNorm(const FiniteVolumeBalance& balance)
      : has_kinks_(has_nonlinear_enthalpy(balance)) {}

  // The reductions of each cell's error and change in a step.
  [[nodiscard]] Reductions reductions(const Expr& error, const Expr& change) const;
  // The size of the error. It is a mean over the part, but idle cells cannot hide a hot spot in it.
  [[nodiscard]] double operator()(const Results& results) const;
  // Whether the error is not small beside the change, as it is for any short step of a smooth rate.
  [[nodiscard]] static bool is_rough(const Results& results);

  // The worst cell of a smooth field may err by this many times what is allowed for the mean.
  static constexpr double kWorstCell = 8;

 private:
  bool has_kinks_;
};

}  // namespace quench::heat
