// How a problem finds its variables between the grid's points: from weighted sums over the points
// around a probe.
#pragma once

#include <array>
#include <functional>
#include <map>

#include "solvers/description.hpp"
#include "solvers/domain/tables.hpp"
#include "solvers/variables.hpp"

namespace quench {

struct Interpolation {
  // Along each axis a probe has this many points at most, with this many kinds of weight.
  static constexpr int kNodes = 4;
  static constexpr int kKinds = 3;
  using Weights = std::map<Index, std::array<double, kKinds>>;  // by point

  // A point's weight of that kind along an axis, for use in `terms`.
  static formula::Expr weight(int axis, int kind);

  // `index` is the probe's, and need not be whole.
  std::function<Weights(int axis, double index)> weights;
  std::vector<formula::Expr> terms;  // of the fields, the tables and the clock
  std::function<std::vector<double>(std::span<const double> sums)> variables;

  // What the terms read, if that is not the state.
  std::vector<Field*> fields{};
  const Tables* tables = nullptr;
};

}  // namespace quench
