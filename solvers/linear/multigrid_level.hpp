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

// The arguments by which kernels read a level's matrix.
constexpr ArrayArg kConductances = ArrayArg::field("conductance", kReal);  // by axis
constexpr ArrayArg kSinkSlope = ArrayArg::field("sink_slope", kReal);

struct MultigridLevel {
  static constexpr int kMatrixArrays = kAxes + 1;

  // How many cells each rank along each axis has.
  using Counts = std::array<std::vector<Index>, kAxes>;

  // The finest level takes its memory from the domain's pool. The matrix starts as 0.
  MultigridLevel(VectorSpace& space, Counts counts, bool is_finest);

  // This rank's cells, in local indices, which are those that a level's formulas see.
  [[nodiscard]] Block local() const { return {.count = box.count}; }

  // Binds the matrix to kConductances and kSinkSlope, or to other arguments.
  [[nodiscard]] Bindings matrix(const ArrayArg& conductances_arg = kConductances,
                                const ArrayArg& sink_slope_arg = kSinkSlope) const;
  // Collective. Fetches the conductances of the upper faces that other ranks hold.
  void fill_matrix_halos(HaloExchange& halos) const;

  // The diagonal of A, and A x, as formulas of kConductances and kSinkSlope.
  static Expr diagonal(const Grid& grid);
  static Expr product(const Grid& grid, const Expr& x);

  VectorSpace& space;
  Counts counts;
  PaddedBox box;   // how this rank's arrays lie in memory
  Block whole;     // the cells of all ranks
  Index3 first{};  // the place of this rank's first cell in `whole`
  std::array<Field, kAxes> conductances;
  Field sink_slope;
};

}  // namespace quench
