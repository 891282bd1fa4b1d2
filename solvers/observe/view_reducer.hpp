// Reduces the state to a view. Each rank's device adds up terms along the view's axes, in whichever
// layout the state is, and only the resulting plane goes to the root, which finishes the fields.
//
// A sum's terms are its fields. A slice's are those of the problem's interpolation, so each of its
// points is what a probe there would give. With a solid mask, a slice also gives that mask.
#pragma once

#include "solvers/stage/host_transfer.hpp"
#include "solvers/stage/interpolation.hpp"

namespace quench {

class ViewReducer {
 public:
  // The view and the stage must outlive the reducer. Fields come out in `precision` if they fit.
  ViewReducer(Domain& domain, const Stage& stage, const OutputView& view,
              const Variables& variables, const Interpolation& interpolation, Precision precision);

  // The most that a reducer takes of the back end's scratch memory, for each member.
  static Index device_bytes(const Grid& grid, const OutputView& view, Index variables);

  // Collective. Says whether the whole view is finite.
  bool reduce(const State& state, const Clock& clock);

  // On the root: the fields that reduce() found, on the view's grid.
  [[nodiscard]] std::vector<ArraySource> sources(const Clock& clock, Index piece_bytes);

 private:
  // Each plan fills terms_, and gives the fields as formulas of the terms' planes.
  std::vector<NamedFormula> plan_sum(const Stage& stage, const Variables& variables);
  std::vector<NamedFormula> plan_slice(const Stage& stage);
  [[nodiscard]] KernelSpec adding(int layers) const;

  // Collective. Sums each term into its plane on the root's host, and says whether all are finite.
  bool add_up(const State& state, const Clock& clock);
  void add_sum(const Interpolation::Inputs& inputs, std::byte* planes);
  void add_slice(const Interpolation::Inputs& inputs, std::byte* planes);
  void sum_second_axis();
  // Binds the terms' planes, which lie in `memory`, for a launch on `part` of the grid.
  [[nodiscard]] Bindings bound_planes(std::byte* memory, const Block& part) const;
  [[nodiscard]] std::span<double> host_planes() const;

  Domain& domain_;
  const OutputView& view_;
  Interpolation interpolation_;  // for a sum, only its filling
  AxisSet collapsed_;            // on the device: a slice's axes, or a sum's slowest
  Block plane_;                  // the grid, with one point along the collapsed axes
  std::vector<Expr> terms_;
  std::optional<Kernel> add_layer_;
  std::optional<Kernel> add_layers_;
  std::vector<std::pair<std::string, OutputKernel>> finishers_;  // by field, on the root
  Buffer host_planes_;                                           // a plane for each term and member
};

}  // namespace quench
