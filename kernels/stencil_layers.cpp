#include "kernels/stencil_layers.hpp"

#include <algorithm>

namespace quench {

std::optional<StencilSource> source_of(const Expr& node) {
  if (node.op() != Op::kLoad && node.op() != Op::kTemporary) return std::nullopt;
  return StencilSource{node.op(), static_cast<int>(node.leaf().id)};
}

Block Margin::around(Block block) const {
  for (int axis = 0; axis < kAxes; ++axis)
    block = block.slice(axis, -below[axis], block.count[axis] + below[axis] + above[axis]);
  return block;
}

Block within_walls(Block box, const Block& block, const Index3& between_walls) {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (between_walls[axis] == 0) continue;
    const Index end =
        std::min(box.first[axis] + box.count[axis], between_walls[axis] - block.first[axis]);
    box.first[axis] = std::max(box.first[axis], -block.first[axis]);
    box.count[axis] = std::max(end - box.first[axis], Index{0});
  }
  return box;
}

StencilLayers::StencilLayers(const StencilSpec& spec) {
  std::map<StencilSource, int> oldest_plane;  // by offset from the outputs' plane
  const auto note_reads = [&](std::span<const Expr> roots, const Margin reader) {
    for (const Expr& node : post_order(roots)) {
      const std::optional<StencilSource> source = source_of(node);
      if (!source) continue;
      Margin& margin = margins[*source];
      for (int axis = 0; axis < kAxes; ++axis) {
        const int step = node.leaf().offset[axis];
        margin.below[axis] = std::max(margin.below[axis], reader.below[axis] - step);
        margin.above[axis] = std::max(margin.above[axis], reader.above[axis] + step);
      }
      const int plane = reader.above[2] + node.leaf().offset[2];
      int& oldest = oldest_plane.try_emplace(*source, plane).first->second;
      oldest = std::min(oldest, plane);
      live_planes[*source] = 1 + margin.above[2] - oldest;
    }
  };
  note_reads(spec.map.roots(), {});
  const auto count = static_cast<int>(spec.temporaries.size());
  for (int i = count - 1; i >= 0; --i) {
    if (const auto needed = margins.find({Op::kTemporary, i}); needed != margins.end())
      note_reads({&spec.temporaries[i], 1}, needed->second);
  }

  std::vector<int> levels(count);
  std::map<std::pair<int, Margin>, std::vector<std::size_t>> groups;
  for (int i = 0; i < count; ++i) {
    if (!margins.contains({Op::kTemporary, i})) continue;
    for (const Expr& node : formula::post_order({&spec.temporaries[i], 1})) {
      if (node.op() == Op::kTemporary) levels[i] = std::max(levels[i], levels[node.leaf().id] + 1);
    }
    groups[{levels[i], margins.at({Op::kTemporary, i})}].push_back(i);
  }
  for (const auto& [key, temporaries] : groups)
    layers.push_back({key.first, key.second, temporaries});
}

int StencilLayers::reach() const {
  int most = 0;
  for (const auto& [source, margin] : margins)
    most = std::max({most, std::ranges::max(margin.below), std::ranges::max(margin.above)});
  return most;
}

}  // namespace quench
