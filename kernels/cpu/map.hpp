// Evaluates a map's formulas over boxes of points. A box is cut at the planes that the formulas'
// Expr::edge() tests pick out, and each piece runs a program in which those tests are constants.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "kernels/cpu/row_evaluator.hpp"

namespace quench::cpu {

class Map {
 public:
  struct Piece {
    Block box;
    int axis;  // the axis along which the piece's rows run
    const RowProgram* program;
  };

  explicit Map(PointwiseSpec spec);

  // Call this at the start of each launch. The scalars must outlast the launch.
  void set_scalars(std::span<const double> scalars);

  // Cuts `box`, which is in the local points of `block`, into pieces. The call is thread-safe.
  std::vector<Piece> cut(const Block& box, const Block& block);
  [[nodiscard]] bool has_edge(int axis, Index global) const {
    return edges_[axis].contains(global);
  }

  // Evaluates `n` points from `start`, in the evaluator's member, and stores the outputs. The terms
  // of the reductions are then the evaluator's results from first_term() on.
  void run_row(RowEvaluator& evaluator, const Launch& launch, int axis, const Index3& start,
               Index n) const;
  [[nodiscard]] std::size_t first_term() const { return 2 * spec_.outputs.size(); }

 private:
  // A piece has one entry for each axis: the global index of the edge that it lies on, kOnNoEdge,
  // or kUnknown if the box was not cut along that axis.
  static constexpr Index kOnNoEdge = std::numeric_limits<Index>::min();
  static constexpr Index kUnknown = kOnNoEdge + 1;

  Piece piece(const Block& box, const Index3& edges);

  PointwiseSpec spec_;
  std::array<std::set<Index>, kAxes> edges_;
  std::span<const double> scalars_;
  std::mutex mutex_;
  std::map<std::pair<int, Index3>, RowProgram> programs_;  // by axis and edges
};

}  // namespace quench::cpu
