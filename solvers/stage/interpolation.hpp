// How a problem finds its variables between the grid's points: from weighted sums over the points
// around a probe or a slice.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/stage/stage.hpp"
#include "solvers/stage/state.hpp"

namespace quench {

// One point of a Lagrange interpolation along an axis.
struct LagrangeNode {
  Index point;
  double weight;
  int mirrored;  // -1 or 1 for the point's image beyond the lower or upper wall, and otherwise 0
};

// What an interpolation does about nodes that would lie beyond a wall.
enum class AtWall : std::uint8_t { kMirror, kStayInside };

// The `count` nodes around `index`, which need not be whole, on an axis of so many points.
std::vector<LagrangeNode> lagrange_nodes(double index, Index count, Index points, Boundary boundary,
                                         AtWall at_wall = AtWall::kMirror);

struct Interpolation {
  // Along each axis a position has this many points at most, with this many kinds of weight.
  static constexpr int kNodes = 4;
  static constexpr int kKinds = 4;
  static constexpr int kOfDerived = kKinds - 1;                 // a problem leaves this kind alone
  static constexpr Index kMostTerms = 8;                        // unless there are more variables
  using Weights = std::map<Index, std::array<double, kKinds>>;  // by point

  // A point's weight of that kind along an axis, for use in `terms`.
  static constexpr ScalarArg kWeights{"weight"};
  static constexpr ScalarArg weight(int axis, int kind) {
    return kWeights[Index{axis} * kKinds + kind];
  }

  // The weights around a position along an axis. `index` need not be whole.
  std::function<Weights(int axis, double index)> weights;
  // What is summed over the points: formulas of the weights, the fields and the clock.
  std::vector<Expr> terms;
  // The problem's variables, from the sums of the terms.
  std::function<Variables(std::span<const Expr> sums)> variables;
  // With a solid mask: 1 where the variables come from points of the solid, and 0 elsewhere.
  std::function<Expr(std::span<const Expr> sums)> reaches_solid{};
  // What the terms read apart from the state.
  Bindings other_fields{};
  const CoefficientCache* cache = nullptr;
  Index nodes = kNodes;  // along each axis: 4 if it is cubic, and 2 if linear
  // If set, it has for each of the stage's columns the mean of its formula over the solid in a
  // cell.
  std::vector<Expr> integrands{};
  // If set, it moves a probe to the fractional indices at which the weights give its value. It is
  // given the variables as the weights at the probe's own place give them.
  std::function<std::array<double, kAxes>(const Probe&, const Variables&, const Clock&)>
      probe_indices{};
  // Collective. The variables at some fractional indices.
  using Reader = std::function<std::vector<Variables>(std::span<const std::array<double, kAxes>>)>;
  // Collective. If set, it may then replace some of a probe's variables.
  std::function<void(const Probe&, const Clock&, const Reader&, Variables&)> finish_probe{};

  struct Inputs {
    Layout layout;
    Bindings bindings;
  };
  // Collective. Brings the state's fields into one layout, and binds all that the terms read apart
  // from the weights.
  [[nodiscard]] Inputs inputs(Domain& domain, const State& state, const Clock& clock) const {
    const Layout layout = state.fields.front()->layout();
    return {layout, {state.bindings_in(domain, layout), other_fields, clock}};
  }
};

// `formula` with its coordinates along `axes` fixed. Arrays are interpolated through so many nodes,
// as the fields are. Random draws and labels take the nearest point.
Expr placed_at(const Expr& formula, const Stage& stage, AxisSet axes,
               const std::array<double, kAxes>& position, Index nodes);

}  // namespace quench
