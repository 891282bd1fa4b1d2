// How a problem finds its variables between the grid's points: from weighted sums over the points
// around a probe or a slice.
#pragma once

#include <array>
#include <functional>
#include <map>

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/stage/stage.hpp"
#include "solvers/stage/state.hpp"
#include "solvers/stage/variables.hpp"

namespace quench {

struct Interpolation {
  // Along each axis a position has this many points at most, with this many kinds of weight.
  static constexpr int kNodes = 4;
  static constexpr int kKinds = 4;
  static constexpr int kOfDerived = kKinds - 1;                 // a problem leaves this kind alone
  static constexpr Index kMostTerms = 8;                        // unless there are more variables
  using Weights = std::map<Index, std::array<double, kKinds>>;  // by point

  // A point's weight of that kind along an axis, for use in `terms`. They are the scalars that
  // follow the clock, axis by axis.
  static formula::Expr weight(int axis, int kind) {
    return formula::Expr::scalar(kClockScalars + axis * kKinds + kind);
  }

  // Of the polynomial through so many points from `first`, at `index`.
  static std::vector<double> lagrange(double index, Index first, Index nodes);

  // `index` need not be whole.
  std::function<Weights(int axis, double index)> weights;
  std::vector<formula::Expr> terms;  // of the fields, the tables and the clock
  std::function<Variables(std::span<const formula::Expr> sums)> variables;
  // With a part: 1 where the variables come from its points, and 0 elsewhere.
  std::function<formula::Expr(std::span<const formula::Expr> sums)> reaches_solid{};

  // What the terms read, if that is not the state.
  std::vector<Field*> fields{};
  const CoefficientCache* cache = nullptr;
  Index nodes = kNodes;  // along each axis: 4 if it is cubic, and 2 if linear

  // An operation with the slots of the fields and the tables declared.
  [[nodiscard]] PointwiseSpec pointwise(const Domain& domain) const;

  struct Inputs {
    Block block;               // this rank's
    std::vector<View> arrays;  // in those slots

    [[nodiscard]] std::vector<View> on(const Block& part) const;
  };
  // Collective. Brings the state's fields into one layout.
  [[nodiscard]] Inputs inputs(Domain& domain, const State& state) const;
};

// `formula` with its coordinates along `axes` fixed. Arrays are interpolated through so many nodes,
// as the fields are. Draws and labels take the nearest point.
formula::Expr placed_at(const formula::Expr& formula, const Stage& stage, AxisSet axes,
                        const std::array<double, kAxes>& position, Index nodes);

}  // namespace quench
