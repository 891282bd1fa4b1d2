// One grid of the multigrid hierarchy, with its equations A x = rhs, where
//
//   (A x)(p) = anchor(p) x(p) + sum over faces of conductance (x(p) - x(beyond)).
//
// A cell stores the conductances of its lower faces. Halos beyond the box hold 0, so no formula
// here needs to know of boundaries.
#pragma once

#include "solvers/fields/halo_exchange.hpp"

namespace quench {

class MultigridLevel {
 public:
  // The first three slots are the conductances. Operations find other arrays from kArrays on.
  enum Array : std::uint8_t { kSinkSlope = kAxes, kRhs, kSolution, kSpare, kArrays };

  // How many cells each rank along each axis has.
  using Counts = std::array<std::vector<Index>, kAxes>;

  // The finest takes its memory from the domain's pool. All arrays start as 0.
  MultigridLevel(Domain& domain, Counts counts, bool is_finest);

  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] const Index3& count() const { return box_.count; }  // on this rank
  [[nodiscard]] Index3 total() const;                               // on all
  [[nodiscard]] Index3 first() const;                               // this rank's, among those

  [[nodiscard]] Field& field(int array) { return arrays_.at(array); }
  [[nodiscard]] View view(int array) const;
  [[nodiscard]] std::vector<View> views() const;
  void swap_solution() { std::swap(arrays_[kSolution], arrays_[kSpare]); }

  // Formulas see local indices.
  void run(Operation& operation, std::span<const View> others = {},
           std::span<const double> scalars = {}) const;

  // A description with the slots declared. The other arrays may lie on another level.
  static PointwiseSpec spec(const Domain& domain, AxisSet finer = 0, AxisSet coarser = 0);
  static formula::Expr load(int slot) { return formula::Expr::load(slot, 0, kAllAxes); }
  static formula::Expr diagonal(const Grid& grid);
  static formula::Expr product(const Grid& grid, const formula::Expr& x);

  // Sets a field on this level's box to 0, halos included.
  void clear(Field& field) const;

 private:
  Domain* domain_;
  Counts counts_;
  Index3 place_;
  PaddedBox box_;
  std::unique_ptr<Operation> clear_;
  std::array<Field, kArrays> arrays_;
};

// The axes along which cells have neighbours.
std::vector<int> coupled_axes(const Grid& grid);

}  // namespace quench
