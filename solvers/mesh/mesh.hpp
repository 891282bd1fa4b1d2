// A grid, its split over ranks, and one rank's place in it. A mesh needs no device and no MPI, so
// `quench check` can plan a run on one.
#pragma once

#include <array>
#include <utility>

#include "kernels/operations.hpp"
#include "solvers/mesh/decomposition.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

class Mesh {
 public:
  Mesh(Grid grid, const Decomposition& split, Precision precision, int rank = 0, Index members = 1)
      : grid_(std::move(grid)),
        split_(split),
        precision_(precision),
        members_(members),
        blocks_{split.block(Layout::kPrimary, rank), split.block(Layout::kTransposed, rank)} {}

  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] const Decomposition& split() const { return split_; }
  [[nodiscard]] Precision precision() const { return precision_; }

  // How many members of an ensemble each field holds, one after another. A batch of several needs
  // a split over one rank.
  [[nodiscard]] Index members() const { return members_; }
  [[nodiscard]] Mesh with_members(Index members) const {
    Mesh batch = *this;
    batch.members_ = members;
    return batch;
  }

  // This rank's points, and how an array on them lies in memory.
  [[nodiscard]] const Block& block(Layout layout = Layout::kPrimary) const {
    return blocks_[static_cast<int>(layout)];
  }
  [[nodiscard]] PaddedBox box(Layout layout = Layout::kPrimary) const {
    return {block(layout).count, split_.halo(layout)};
  }

  // This rank's slab with its padding. The split must have one.
  [[nodiscard]] Block padded_block() const {
    const Padding& padding = split_.padding().value();
    const Index spare = padding.length - block().count[padding.axis];
    return block().slice(padding.axis, -spare / 2, padding.length);
  }

  // The most that any rank holds of one field.
  [[nodiscard]] Index field_bytes(bool complex) const {
    const ArrayType type{complex, precision_};
    return members_ == 1 ? split_.bytes(type) : box().bytes(type, members_);
  }

  // The shape of a sweep along `axis`, with no steps yet. It is the same on every rank.
  [[nodiscard]] SweepSpec sweep(int axis, Basis basis) const {
    SweepSpec spec;
    spec.axis = axis;
    spec.length = grid_.points[axis];
    spec.lines = grid_.whole().points() / spec.length / split_.ranks();
    spec.breadth = grid_.points[other_axes(axis)[0]];
    spec.basis = basis;
    spec.arithmetic = precision_;
    spec.members = members_;
    return spec;
  }

 private:
  Grid grid_;
  Decomposition split_;
  Precision precision_;
  Index members_;
  std::array<Block, 2> blocks_;  // by layout
};

}  // namespace quench
