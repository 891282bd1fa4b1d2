// How close a state is to steady. The error of T is measured against the span of T, so the scale's
// zero does not matter, and the net supply of heat against the gross supply. Neither can be smaller
// than the rounding of T allows.
#pragma once

#include "solvers/heat/stage/stage_context.hpp"

namespace quench::heat {

// Why flows can be lost in rounding, and the remedy.
std::string explain_lost_flows(Precision precision);

// The measures of one state. Norms are 2-norms over the cells of the solid.
class SteadyAccuracy {
 public:
  // The sums and extremes that the constructor needs, for a kernel that reads the state.
  static Reductions reductions(const StageContext& context);

  // `first_norm` is the norm() of the solve's first state.
  SteadyAccuracy(const StageContext& context, const Results& results, double first_norm);

  // The norm of u.
  static double norm(const Results& results);
  // The largest distance of T from absolute zero.
  [[nodiscard]] double hottest() const { return hottest_; }

  // The norm that an error of T is relative to.
  [[nodiscard]] double scale() const;
  // The net supply, in such units that it is acceptable up to the stage's tolerance.
  [[nodiscard]] double imbalance() const;
  // Whether heat flows, but the last digit of T is worth a notable share of it.
  [[nodiscard]] bool flows_are_lost_in_rounding() const;

  // Whether the flows look like the noise of a state in which each connected region is uniform.
  // Only the norm of T's departure from its regions' means can tell.
  [[nodiscard]] bool may_be_level() const;
  void note_unevenness(double norm) { unevenness_ = norm; }

  // Allows for the rounding of the balance itself, which a fine grid or a weak boundary magnifies.
  // Call it when iterations have stopped gaining.
  void allow_for_noise();

 private:
  // Whether the cells that exchange heat agree to rounding, so that no flow is to be expected.
  [[nodiscard]] bool is_level() const { return unevenness_ <= rounding_; }

  double tolerance_;
  double epsilon_;
  double hottest_;
  double span_;           // the norm of a field that equals the span everywhere
  double norm_;           // of u
  double least_scale_;    // for a state that tends to 0, and so has no size of its own
  double rounding_;       // the norm of an error that counts as rounding
  double unevenness_;     // bounds the norm of T's departure from its regions' means
  double net_;            // the magnitude of the net supply
  double gross_;          // the gross supply
  double flow_rounding_;  // the most that rounding T can change the supply
  double allowed_share_;  // of the gross supply, for the net supply
};

}  // namespace quench::heat
