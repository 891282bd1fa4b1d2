// One grid of the multigrid hierarchy, with the matrix of a diffusion equation on it:
//
//   (A x)(p) = sink_slope(p) x(p) + sum over faces of conductance (x(p) - x(beyond)).
//
// A cell stores the conductances of its lower faces. Halos beyond the box hold 0, so no formula
// here needs to know of boundaries.
#pragma once

#include <array>
#include <vector>

#include "solvers/fields/halo_exchange.hpp"
#include "solvers/linear/vector_space.hpp"

namespace quench {

class MultigridLevel {
 public:
  static constexpr int kMatrixArrays = kAxes + 1;
  static constexpr ArrayArg kConductances = ArrayArg::field("conductance", kReal);  // by axis
  static constexpr ArrayArg kSinkSlope = ArrayArg::field("sink_slope", kReal);

  // How many cells each rank along each axis has.
  using Counts = std::array<std::vector<Index>, kAxes>;

  // The finest level takes its memory from the domain's pool. The matrix starts as 0.
  MultigridLevel(Domain& domain, VectorSpace& space, Counts counts, bool is_finest);

  [[nodiscard]] const Counts& counts() const { return counts_; }
  // This rank's cells, in local indices, which are those that a level's formulas see.
  [[nodiscard]] Block local() const { return {.count = box_.count}; }
  // The cells on all ranks, and the first of this rank's among them.
  [[nodiscard]] Index3 total() const;
  [[nodiscard]] Index3 first() const;

  // A vector on this level that is 0, in its halos too.
  [[nodiscard]] Field make_vector() const;

  [[nodiscard]] Field& conductance(int axis) { return conductances_.at(axis); }
  [[nodiscard]] Field& sink_slope() { return sink_slope_; }
  // Binds the matrix to kConductances and kSinkSlope, or to other arguments.
  [[nodiscard]] Bindings matrix(const ArrayArg& conductances = kConductances,
                                const ArrayArg& sink_slope = kSinkSlope) const;
  // Collective. Fetches the conductances of the upper faces that other ranks hold.
  void fill_matrix_halos(HaloExchange& halos) const;

  static formula::Expr diagonal(const Grid& grid);
  static formula::Expr product(const Grid& grid, const formula::Expr& x);

 private:
  Domain* domain_;
  VectorSpace* space_;
  Counts counts_;
  bool is_finest_;
  Index3 place_;
  PaddedBox box_;
  std::array<Field, kAxes> conductances_;
  Field sink_slope_;
};

// The axes along which cells have neighbours.
std::vector<int> coupled_axes(const Grid& grid);

}  // namespace quench
