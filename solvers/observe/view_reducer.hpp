// Reduces the state to a view. Each rank's device adds up terms along the view's axes, in whichever
// layout the state is, and only the resulting plane goes to the root, which finishes the fields.
//
// A sum's terms are its fields. A slice's are those of the problem's interpolation, so each of its
// points is what a probe there would give. A slice through a part also says where that is.
#pragma once

#include "solvers/stage/host_transfer.hpp"

namespace quench {

class ViewReducer {
 public:
  // The view and the stage must outlive it. Fields come out in `precision`, if they fit it.
  ViewReducer(Domain& domain, const Stage& stage, const OutputView& view,
              const Variables& variables, const Interpolation& interpolation, Precision precision);

  // The most that it takes of the back end's scratch memory.
  static Index device_bytes(const Grid& grid, const OutputView& view, Index variables);

  // Collective. Says whether all that it found is finite.
  bool reduce(const State& state, const Clock& clock);

  // On the root: the fields that reduce() found, on the view's grid.
  [[nodiscard]] std::vector<ArraySource> sources(const Clock& clock, Index piece_bytes);

 private:
  struct Finisher {
    std::string name;
    OutputKernel kernel;
  };

  // Each fills terms_, and gives the fields as formulas of the terms' totals.
  std::vector<NamedFormula> plan_sum(const Stage& stage, const Variables& variables);
  std::vector<NamedFormula> plan_slice(const Stage& stage);
  [[nodiscard]] KernelSpec adding(int layers) const;

  // Collective. Leaves the totals on the root's host, and says whether they are all finite.
  bool add_up(const State& state, const Clock& clock);
  void add_sum(const Interpolation::Inputs& inputs, std::byte* totals);
  void add_slice(const Interpolation::Inputs& inputs, std::byte* totals);
  void sum_second_axis();
  // Binds the terms' totals, which lie in `memory`, for a launch on `part` of the grid.
  [[nodiscard]] Bindings bound_totals(std::byte* memory, const Block& part) const;
  [[nodiscard]] std::span<double> host_totals() const;

  Domain& domain_;
  const OutputView& view_;
  Interpolation interpolation_;  // for a sum, one that reads only the state
  AxisSet collapsed_;            // on the device: a slice's axes, or the slowest of a sum's
  Block plane_;                  // the grid, with one point along those
  std::vector<formula::Expr> terms_;
  std::optional<Kernel> add_layer_;
  std::optional<Kernel> add_layers_;
  std::vector<Finisher> finishers_;
  Buffer host_totals_;  // a plane for each term
};

}  // namespace quench
