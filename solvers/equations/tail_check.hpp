// The `spectral_tail` check of a deck's own equations: whether the grid resolves the fields.
#pragma once

#include "solvers/equations/spectral_resolution.hpp"
#include "solvers/integrators/method_of_lines.hpp"
#include "solvers/integrators/step_control.hpp"

namespace quench::equations {

class TailCheck {
 public:
  // All of these must outlive the check. A stage has either `halos` or a `spectral` method.
  struct Inputs {
    Domain& domain;
    const Stage& stage;
    const SemiDiscreteSystem& system;
    MethodOfLines& integrator;
    const StepControl& control;
    HaloExchange* halos;
    Etdrk4* spectral;
  };

  TailCheck(const Inputs& inputs, const Model& model);

  // Collective.
  void inspect(const State& state, std::span<Numbers> memories,
               std::span<std::vector<Finding>> findings);

 private:
  [[nodiscard]] double weight_of_tail() const;
  // The next three inspect one member.
  void inspect_tail(Index member, const SpectralTail& tail, Numbers& memory,
                    std::vector<Finding>& findings);
  void inspect_series(Index member, const SpectralResolution::Measured& found, Numbers& memory,
                      std::vector<Finding>& findings);
  void inspect_lag(Index member, const SpectralTail& tail, double largest_norm,
                   std::vector<Finding>& findings);

  const Stage& stage_;
  const SemiDiscreteSystem& system_;
  MethodOfLines& integrator_;
  const StepControl& control_;
  std::optional<DifferenceTail> on_stencil_;
  std::optional<SpectralResolution> in_series_;
  bool must_end_smooth_;
  std::map<int, Expr> speeds_;  // of free waves, by axis, once they are needed
  ByMember<bool> unstable_;     // measured once any member needs it in an inspection
};

}  // namespace quench::equations
