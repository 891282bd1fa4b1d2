#include "kernels/staged_stencil.hpp"

#include <algorithm>

#include "kernels/stencil_layers.hpp"

namespace quench {
namespace {

using formula::Expr;
using formula::Op;

class StagedStencil final : public Operation {
 public:
  StagedStencil(Backend& backend, const StencilSpec& spec, const MapMaker& make_map)
      : backend_(backend),
        plan_(spec),
        type_{false, backend.is_gpu() ? spec.map.arithmetic : Precision::kDouble},
        first_slot_(spec.map.arrays.size()),
        views_(first_slot_ + spec.interims.size()) {
    formula::Rewriter from_scratch([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kInterim) return std::nullopt;
      return Expr::load(slot_of(node.leaf().id), 0, kAllAxes, node.leaf().offset);
    });
    PointwiseSpec map{spec.map.arithmetic, spec.map.arrays};
    map.arrays.resize(views_.size(), type_);
    for (const StencilLayers::Layer& layer : plan_.layers) {
      for (const std::size_t i : layer.interims)
        map.outputs.push_back({slot_of(i), from_scratch(spec.interims[i])});
      maps_.push_back(make_map(map));
      map.outputs.clear();
    }
    for (const auto& [slot, value] : spec.map.outputs)
      map.outputs.push_back({slot, value.each_part(from_scratch)});
    maps_.push_back(make_map(map));
  }

  void run(const Launch& launch) override {
    // Enough to fill a card; and on the CPU few enough to stay in the last cache.
    const Index most_points = backend_.is_gpu() ? Index{1} << 21 : Index{1} << 17;
    constexpr Index kThinnestInReaches = 8;  // its margins are worked out twice
    const Block whole{.count = launch.block.count};
    int axis = kAxes - 1;
    while (axis > 0 && whole.count[axis] == 1) --axis;
    const Index thickness = std::max(ceil_div(most_points, whole.points() / whole.count[axis]),
                                     kThinnestInReaches * plan_.reach());
    for (Index begin = 0; begin < whole.count[axis]; begin += thickness)
      run_on(whole.slice(axis, begin, std::min(thickness, whole.count[axis] - begin)), launch);
  }

  std::vector<double> totals() override { return {}; }

 private:
  [[nodiscard]] int slot_of(std::size_t interim) const {
    return static_cast<int>(first_slot_ + interim);
  }

  // `slab` is in the launch's local points.
  void run_on(const Block& slab, const Launch& launch) {
    Index bytes = 0;
    for (const StencilLayers::Layer& layer : plan_.layers)
      bytes += std::ssize(layer.interims) * type_.bytes(layer.margin.around(slab).count);
    std::byte* place = backend_.scratch(bytes);
    std::vector<View> arrays(launch.arrays.begin(), launch.arrays.end());
    arrays.resize(views_.size());
    for (const StencilLayers::Layer& layer : plan_.layers) {
      const Block box = layer.margin.around(slab);
      for (const std::size_t i : layer.interims) {
        arrays[slot_of(i)] = View::dense(place, type_, box.count).narrowed(box, {});
        place += type_.bytes(box.count);
      }
    }
    for (std::size_t i = 0; i < maps_.size(); ++i) {
      const Block part = i < plan_.layers.size() ? plan_.layers[i].margin.around(slab) : slab;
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
  ArrayType type_;  // of the interims
  std::size_t first_slot_;
  std::vector<View> views_;
  std::vector<std::unique_ptr<Operation>> maps_;  // for each layer, and then for the outputs
};

}  // namespace

std::unique_ptr<Operation> make_staged_stencil(Backend& backend, const StencilSpec& spec,
                                               const MapMaker& make_map) {
  if (spec.interims.empty()) return make_map(spec.map);
  return std::make_unique<StagedStencil>(backend, spec, make_map);
}

}  // namespace quench
