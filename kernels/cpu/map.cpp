#include "kernels/cpu/map.hpp"

namespace quench::cpu {

Map::Map(PointwiseSpec spec) : spec_(std::move(spec)) {
  kernel_name(spec_.name, "");  // a bad name should fail without a GPU too
  check_members(spec_.roots(), spec_.members);
  for (const Expr& node : post_order(spec_.roots())) {
    if (node.op() == Op::kEdge)
      edges_.at(node.leaf().id).insert(static_cast<Index>(node.constant()));
  }
}

void Map::set_scalars(std::span<const double> scalars) {
  scalars_ = scalars;
  for (auto& [key, program] : programs_) program.set_scalars(scalars);
}

std::vector<Map::Piece> Map::cut(const Block& box, const Block& block) {
  constexpr Index kFewestCutPoints = 1024;
  struct Part {
    Block box;
    Index3 edges{kOnNoEdge, kOnNoEdge, kOnNoEdge};
  };
  std::vector<Part> parts{{box}};
  for (int axis = 0; axis < kAxes; ++axis) {
    if (edges_[axis].empty()) continue;
    if (block.step[axis] != 1 || block.points() < kFewestCutPoints) {
      for (Part& part : parts) part.edges[axis] = kUnknown;
      continue;
    }
    std::vector<Part> finer;
    Index done = 0;
    const auto take_up_to = [&](Index end, Index edge) {
      for (std::size_t i = 0; i < parts.size() && end > done; ++i) {
        finer.push_back({parts[i].box.slice(axis, done, end - done), parts[i].edges});
        finer.back().edges[axis] = edge;
      }
      done = end;
    };
    for (const Index edge : edges_[axis]) {
      const Index layer = edge - block.first[axis] - box.first[axis];
      if (layer < 0 || layer >= box.count[axis]) continue;
      take_up_to(layer, kOnNoEdge);
      take_up_to(layer + 1, edge);
    }
    take_up_to(box.count[axis], kOnNoEdge);
    parts = std::move(finer);
  }
  std::vector<Piece> pieces;
  pieces.reserve(parts.size());
  for (const Part& part : parts) pieces.push_back(piece(part.box, part.edges));
  return pieces;
}

Map::Piece Map::piece(const Block& box, const Index3& edges) {
  // Rows run along x, unless they would be too short to pay for their calls.
  constexpr Index kShortRow = 8;
  int axis = 0;
  for (int other = 1; other < kAxes; ++other) {
    if (box.count[axis] < kShortRow && box.count[other] > box.count[axis]) axis = other;
  }

  const std::scoped_lock lock(mutex_);
  const std::pair key(axis, edges);
  if (!programs_.contains(key)) {
    Rewriter decided([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kEdge || edges.at(node.leaf().id) == kUnknown) return std::nullopt;
      return edges.at(node.leaf().id) == static_cast<Index>(node.constant()) ? 1 : 0;
    });
    std::vector<Expr> roots = spec_.roots();
    for (Expr& root : roots) root = decided(root);
    programs_.try_emplace(key, roots, spec_.arrays, axis, spec_.members)
        .first->second.set_scalars(scalars_);
  }
  return {box, axis, &programs_.at(key)};
}

void Map::run_row(RowEvaluator& evaluator, const Launch& launch, int axis, const Index3& start,
                  Index n) const {
  if (!spec_.outputs.empty()) {
    const int slot = spec_.outputs.front().slot;
    const ArrayType& type = spec_.arrays[slot];
    if (!type.complex && type.precision == Precision::kDouble &&
        launch.arrays[slot].stride[axis] == 1) {
      evaluator.set_destination(
          reinterpret_cast<double*>(launch.arrays[slot].of_member(evaluator.member()).at(start)));
    }
  }
  evaluator.evaluate(start, n);
  std::size_t root = 0;
  for (const Output& output : spec_.outputs) {
    const View& view = launch.arrays[output.slot];
    const ArrayRow row{view.of_member(evaluator.member()).at(start), view.stride[axis],
                       spec_.arrays[output.slot]};
    if (static_cast<const void*>(evaluator.result(root)) != row.data) {
      store_row(row, evaluator.result(root), evaluator.result(root + 1), n);
    }
    root += 2;
  }
}

}  // namespace quench::cpu
