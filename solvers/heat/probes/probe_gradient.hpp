// The gradient and the flux at a probe near a jump in the conductivity. The cells' values would mix
// the two sides. But the flux across a jump is continuous, and so is the gradient along it. So each
// difference of T between two centres nearby is a linear equation for the gradient in the probe's
// own material.
#pragma once

#include "solvers/heat/core/model.hpp"
#include "solvers/stage/interpolation.hpp"

namespace quench::heat {

// Replaces the gradient and the flux among a probe's variables, as Interpolation::finish_probe.
class ProbeGradient {
 public:
  ProbeGradient(const Model& model, const Stage& stage) : model_(&model), stage_(&stage) {}

  void operator()(const Probe& probe, const Clock& clock, const Interpolation::Reader& read,
                  Variables& variables);

 private:
  using Vector = std::array<double, kAxes>;

  // The line from a centre to the next. The slope of T along it is `response` times the gradient.
  struct Link {
    int axis;
    Vector first;  // the indices of the lower cell
    double length;
    double weight;
    Vector response;
  };
  struct Stencil {
    std::vector<Link> links;  // none if no jump is near
    Vector conductivity{};    // at the probe
  };

  [[nodiscard]] Stencil survey(const Probe& probe, const std::array<Expr, kAxes>& k) const;

  const Model* model_;
  const Stage* stage_;
  std::map<std::string, Stencil> known_;  // by probe, if nothing changes
};

}  // namespace quench::heat
