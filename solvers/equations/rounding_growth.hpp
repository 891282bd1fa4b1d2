// Watches for a fault of the spectral method. Its transforms leave rounding errors everywhere, even
// where a field is far smaller than they are. Where a uniform state is unstable, as ahead of a
// Fisher front, those errors grow until they are all that is seen.
//
// The watch follows the level of the errors. That is at most what the linearised rate has made of
// them, and at most a little more than the field's typical distance from that state at the faint,
// unstable points. The level starts afresh once hardly any such point is left. A point is faint if
// that distance is near the level, or near the ringing that the series' last modes spread over the
// box. The next stage takes the level over, even on a stencil, which adds no errors but lets these
// grow.
#pragma once

#include "solvers/equations/problem.hpp"
#include "solvers/exec/member_scalars.hpp"
#include "solvers/integrators/etdrk4.hpp"
#include "solvers/integrators/step_control.hpp"
#include "solvers/operators/spectral_tail.hpp"

namespace quench::equations {

class RoundingGrowth {
 public:
  // Collective. `control` and `method` must outlive the watch. A stencil has no `method`.
  RoundingGrowth(Domain& domain, const EquationsProblem& problem, std::size_t stage,
                 FieldSet fields, const StepControl& control, Etdrk4* method);

  // Collective. Measures, if that is due. Gives the number of steps until it is next due.
  Index measure_if_due();
  [[nodiscard]] std::vector<Finding> findings(Index member) const;
  // Takes over the last stage's levels from the checks' memory, or leaves its own there.
  void load_levels(std::span<const Numbers> memories);
  void save_levels(std::span<Numbers> memories) const;
  RestartState restart_state();

 private:
  struct Watched {
    int field;
    std::string name;
    std::optional<SeriesTail> spectrum{};
  };

  // The errors of one watched field, in one member.
  struct Errors {
    double level = 0;
    double share = 0;   // the level beside the field's size, while it grows
    double growth = 0;  // the fastest at any faint point, or 0 if there are too few
    double worst = 0;   // the largest size of the errors so far, beside that of the field
  };

  // Each member is measured when its own run would be.
  struct Member {
    std::vector<Errors> errors;  // by watched field
    Index due_step = 0;
    double due_time = std::numeric_limits<double>::max();  // for adaptive steps, which may lengthen
    double last_time = 0;
  };

  // Collective. Measures the members that have these numbers.
  void measure(std::span<const Index> due);
  // Takes in what has been found at a member's faint points.
  void update(Member& member, const MemberResults& found);
  ByMember<double> ringing(Watched& one, const Bindings& state);

  Domain& domain_;
  FieldSet fields_;
  const StepControl& control_;
  bool is_adaptive_;
  Etdrk4* method_;
  std::vector<Watched> watched_;
  std::optional<GridKernel> kernel_;
  MemberScalars faint_below_;  // by watched field
  ByMember<Member> members_;
};

}  // namespace quench::equations
