#include "kernels/unfused_stencil.hpp"

#include <algorithm>

#include "kernels/stencil_layers.hpp"

namespace quench {
namespace {

class UnfusedStencil final : public Operation {
 public:
  UnfusedStencil(Backend& backend, const StencilSpec& spec, const MapMaker& make_map)
      : backend_(backend),
        plan_(spec),
        between_walls_(spec.between_walls),
        members_(spec.map.members),
        type_{false, backend.is_gpu() ? spec.map.arithmetic : Precision::kDouble},
        first_slot_(spec.map.arrays.size()),
        views_(first_slot_ + spec.temporaries.size()) {
    Rewriter from_scratch([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kTemporary) return std::nullopt;
      return Expr::load(slot_of(node.leaf().id), 0, kAllAxes, node.leaf().offset);
    });
    PointwiseSpec map{spec.map.arithmetic, spec.map.arrays};
    map.name = kernel_name(spec.map.name, "stencil");
    map.members = members_;
    map.arrays.resize(views_.size(), type_);
    for (const StencilLayers::Layer& layer : plan_.layers) {
      for (const std::size_t i : layer.temporaries)
        map.outputs.push_back({slot_of(i), from_scratch(spec.temporaries[i])});
      maps_.push_back(make_map(map));
      map.outputs.clear();
    }
    for (const auto& [slot, value] : spec.map.outputs)
      map.outputs.push_back({slot, value.each_part(from_scratch)});
    maps_.push_back(make_map(map));
  }

  void run(const Launch& launch) override {
    // A piece should be large enough to fill a card, or on the CPU small enough to stay in the
    // last-level cache.
    const Index most_points = (backend_.is_gpu() ? Index{1} << 21 : Index{1} << 17) / members_;
    constexpr Index kThinnestInReaches = 8;  // a piece's margins are computed twice
    constexpr Index kLongestRow = 4096;
    const Index3& count = launch.block.count;
    Index3 size = count;
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      const Index layer = Block{.count = size}.points() / size[axis];
      // Rows stay whole unless they are very long.
      const Index least = axis == 0 ? kLongestRow : kThinnestInReaches * plan_.reach();
      size[axis] = std::clamp(std::max(most_points / layer, least), Index{1}, count[axis]);
    }
    for (Index z = 0; z < count[2]; z += size[2]) {
      for (Index y = 0; y < count[1]; y += size[1]) {
        for (Index x = 0; x < count[0]; x += size[0]) {
          run_on({{x, y, z},
                  {std::min(size[0], count[0] - x), std::min(size[1], count[1] - y),
                   std::min(size[2], count[2] - z)}},
                 launch);
        }
      }
    }
  }

 private:
  [[nodiscard]] int slot_of(std::size_t temporary) const {
    return static_cast<int>(first_slot_ + temporary);
  }

  // `piece` is in the launch's local points.
  void run_on(const Block& piece, const Launch& launch) {
    Index bytes = 0;
    for (const StencilLayers::Layer& layer : plan_.layers)
      bytes += std::ssize(layer.temporaries) * type_.bytes(layer.margin.around(piece).count);
    std::byte* place = backend_.scratch(members_ * bytes);
    std::vector<View> arrays(launch.arrays.begin(), launch.arrays.end());
    arrays.resize(views_.size());
    for (const StencilLayers::Layer& layer : plan_.layers) {
      const Block box = layer.margin.around(piece);
      for (const std::size_t i : layer.temporaries) {
        arrays[slot_of(i)] = View::dense(place, type_, box.count).narrowed(box, {});
        arrays[slot_of(i)].member_stride = box.points();
        place += members_ * type_.bytes(box.count);
      }
    }
    for (std::size_t i = 0; i < maps_.size(); ++i) {
      const Block part =
          i < plan_.layers.size()
              ? within_walls(plan_.layers[i].margin.around(piece), launch.block, between_walls_)
              : piece;
      std::ranges::transform(arrays, views_.begin(),
                             [&](const View& view) { return view.narrowed({}, part); });
      Block global = launch.block;
      for (int axis = 0; axis < kAxes; ++axis)
        global = global.slice(axis, part.first[axis], part.count[axis]);
      maps_[i]->run({global, views_, launch.scalars});
    }
  }

  Backend& backend_;
  StencilLayers plan_;
  Index3 between_walls_;
  Index members_;
  ArrayType type_;  // the type of the temporaries
  std::size_t first_slot_;
  std::vector<View> views_;
  std::vector<std::unique_ptr<Operation>> maps_;  // one for each layer, and one for the outputs
};

}  // namespace

std::unique_ptr<Operation> make_unfused_stencil(Backend& backend, const StencilSpec& spec,
                                                const MapMaker& make_map) {
  if (spec.temporaries.empty()) return make_map(spec.map);
  return std::make_unique<UnfusedStencil>(backend, spec, make_map);
}

}  // namespace quench
