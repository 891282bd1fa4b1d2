// Says how short steps must be to see all that a stage's formulas do in time: switches, pulses and
// oscillations. It works on the host from the formulas alone. Each answer depends only on the
// question, so all ranks agree, and a resumed run takes the same steps.
#pragma once

#include <memory>
#include <span>

#include "solvers/stage/stage.hpp"

namespace quench {

// Only one thread at a time may use an instance, because its const methods cache their results.
class TimeResolution {
 public:
  // A formula may hold anything: the clock, coordinates, fields, operators and other scalars.
  TimeResolution(std::span<const Expr> formulas, const Stage& stage);
  TimeResolution(TimeResolution&& other) noexcept;
  TimeResolution& operator=(TimeResolution&& other) noexcept;
  ~TimeResolution();

  // Whether no formula depends on time.
  [[nodiscard]] bool is_constant() const { return is_constant_; }

  // For adaptive steps: the longest span, up to `most`, from the stage time `elapsed`, that ends at
  // or before the next switch and hides nothing from samples at its ends and its middle. A switch
  // within rounding of either end is ignored, so a sample on an end may lie on either side of it.
  [[nodiscard]] double longest_step(double elapsed, double most) const;

  // For fixed steps: the equal parts into which a step must be divided, so that no pulse is
  // misweighed by more than about 1% and no oscillation turns by more than about a radian in one.
  // A lone switch divides nothing in a stage of a hundred steps or more, nor does a kink.
  struct Division {
    Index parts;
    Index until;  // the first later step whose parts may differ, or the stage's number of steps
  };
  [[nodiscard]] Division division_at(Index step) const;

 private:
  struct Signals;

  bool is_constant_;
  double start_;
  double duration_;
  double dt_;
  Index steps_;
  std::unique_ptr<Signals> signals_;
};

}  // namespace quench
