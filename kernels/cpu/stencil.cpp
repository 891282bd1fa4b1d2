// A stencil with temporaries on the CPU, by 2.5D blocking. Each thread marches tiles along z. A
// temporary is a ring buffer of the latest planes of the tile and its margin, which stays in the
// thread's cache, and runs as many planes ahead of the outputs as that margin is deep. A task is
// one plane of one tile of one member.
#include <cmath>
#include <deque>

#include "kernels/cpu/map.hpp"
#include "kernels/cpu/operations.hpp"
#include "kernels/cpu/prefetcher.hpp"
#include "kernels/cpu/tasks.hpp"
#include "kernels/stencil_layers.hpp"
#include "kernels/unfused_stencil.hpp"
#include "kernels/workload.hpp"

namespace quench::cpu {
namespace {

constexpr Index kTileWidth = 256;

// Whether rows and planes are large enough that their arithmetic outweighs the cost of starting
// each.
bool suits_a_march(const Index3& count) {
  constexpr Index kShortestRow = 32;
  constexpr Index kSmallestPlane = 1024;
  return count[0] >= kShortestRow && (count[2] == 1 || count[0] * count[1] >= kSmallestPlane);
}

// A stencil as one map for each layer of temporaries, and a last map for the outputs.
struct MarchPlan {
  struct Ring {
    Margin margin;
    Index planes = 1;
  };
  // An array slot through which a map sees one plane of a ring buffer.
  struct Window {
    int slot;
    int ring;
    int dz;
  };
  struct Layer {
    Margin margin;
    PointwiseSpec map;
    std::vector<Window> windows{};
  };

  explicit MarchPlan(const StencilSpec& spec) : slots(static_cast<int>(spec.map.arrays.size())) {
    const StencilLayers all(spec);
    reach = all.reach();
    for (const auto& [source, margin] : all.margins) {
      if (source.first == Op::kTemporary)
        rings[source.second] = {margin, all.live_planes.at(source)};
      if (source.first == Op::kLoad && spec.map.arrays[source.second].axes == kAllAxes)
        streams[source.second] = margin;
      planes_in_cache += source.first == Op::kLoad
                             ? 1 + std::min(margin.below[2], 1) + std::min(margin.above[2], 1)
                             : 0;
    }
    for (const StencilLayers::Layer& layer : all.layers) {
      Layer& added =
          layers.emplace_back(Layer{layer.margin, {spec.map.arithmetic, spec.map.arrays}});
      added.map.members = spec.map.members;
      for (const std::size_t i : layer.temporaries)
        added.map.outputs.push_back({window(added, static_cast<int>(i), 0), spec.temporaries[i]});
    }
    layers.push_back({{}, spec.map});
    for (Layer& layer : layers) read_through_windows(layer);
    for (Layer& layer : layers) layer.map.arrays.resize(slots, kRealDouble);
    for (const auto& [number, ring] : rings) planes_in_cache += ring.planes;
  }

  int window(Layer& layer, int number, int dz) {
    for (const Window& known : layer.windows) {
      if (known.ring == number && known.dz == dz) return known.slot;
    }
    layer.windows.push_back({slots, number, dz});
    return slots++;
  }

  void read_through_windows(Layer& layer) {
    Rewriter rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kTemporary) return std::nullopt;
      const auto [dx, dy, dz] = node.leaf().offset;
      return Expr::load(window(layer, static_cast<int>(node.leaf().id), dz), 0, kAllAxes,
                        {dx, dy, 0});
    });
    for (Output& output : layer.map.outputs) output.value = output.value.each_part(rewriter);
  }

  // The most rows that a tile can have if the planes in use are to fit half of the cache.
  [[nodiscard]] Index rows_in_cache(Index width, Index cache_bytes) const {
    const Index row_bytes = (width + 2 * reach) * kRealDouble.element_bytes();
    return cache_bytes / 2 / (planes_in_cache * row_bytes) - reach;
  }

  std::map<int, Ring> rings;      // by the number of the temporary
  std::map<int, Margin> streams;  // the margins of the fields that are read, by slot
  std::vector<Layer> layers;
  int slots;
  Index reach = 0;
  Index planes_in_cache = 1;
};

// Marches tiles on one thread, with ring buffers and evaluators of its own.
class Marcher {
 public:
  Marcher(const MarchPlan& plan, std::deque<Map>& maps, const Launch& launch,
          const Index3& between_walls, const Index3& tile_size, std::byte* memory)
      : plan_(plan),
        maps_(maps),
        block_(launch.block),
        between_walls_(between_walls),
        views_(launch.arrays.begin(), launch.arrays.end()),
        pieces_(maps.size()) {
    views_.resize(plan.slots);
    launch_ = {launch.block, views_, launch.scalars};
    for (Index& count : launch_.block.count) count += 2 * plan.reach;  // room for the longest row
    for (const auto& [number, ring] : plan.rings) {
      const Index3 count = padded(ring, tile_size);
      planes_[number] = View::dense(memory, kRealDouble, count);
      memory += kRealDouble.bytes(count);
    }
  }

  static Index bytes(const MarchPlan& plan, const Index3& tile_size) {
    Index sum = 0;
    for (const auto& [number, ring] : plan.rings) sum += kRealDouble.bytes(padded(ring, tile_size));
    return sum;
  }

  void march(Index member, const Block& tile) {
    member_ = member;
    for (Index z = -2 * plan_.reach; z < tile.count[2]; ++z) {
      prefetch_for(tile, z + 1);
      for (std::size_t i = 0; i < maps_.size(); ++i) {
        const Margin& margin = plan_.layers[i].margin;
        const Block box = within_walls(margin.around(tile), block_, between_walls_);
        const Index plane = tile.first[2] + z + margin.above[2] - box.first[2];
        if (plane >= 0 && plane < box.count[2])
          run_plane(i, tile, box.slice(2, plane, 1), plane == 0);
      }
    }
  }

 private:
  static Index3 padded(const MarchPlan::Ring& ring, const Index3& tile_size) {
    const Index3 count = ring.margin.around({.count = tile_size}).count;
    return {pitch_for<double>(count[0]), count[1], ring.planes};
  }

  // Spreads the loads of plane z over all layers. Only the first layer reads memory, which would
  // otherwise be idle during the others.
  void prefetch_for(const Block& tile, Index z) {
    prefetcher_.restart();
    for (const auto& [slot, margin] : plan_.streams) {
      const Block box = margin.around(tile);
      const Index plane = z + margin.below[2] + margin.above[2];
      if (plane >= 0 && plane < box.count[2])
        prefetcher_.add(views_[slot].of_member(member_), box.slice(2, plane, 1));
    }
  }

  void update_windows(const MarchPlan::Layer& layer, const Block& tile, Index z) {
    for (const auto& [slot, number, dz] : layer.windows) {
      const MarchPlan::Ring& ring = plan_.rings.at(number);
      const Index3 first = ring.margin.around(tile).first;
      View& view = views_[slot] = planes_.at(number);
      view.data = view.at({-first[0], -first[1], (z + dz - first[2]) % ring.planes});
      view.stride[2] = 0;
    }
  }

  void run_plane(std::size_t layer, const Block& tile, const Block& plane, bool is_first) {
    Map& map = maps_[layer];
    const Index z = plane.first[2];
    update_windows(plan_.layers[layer], tile, z);
    if (is_first || map.has_edge(2, block_.first[2] + z) ||
        map.has_edge(2, block_.first[2] + z - 1))
      pieces_[layer] = map.cut(plane, block_);
    for (const auto& [box, axis, program] : pieces_[layer]) {
      RowEvaluator& evaluator = evaluators_.try_emplace(program, *program, launch_).first->second;
      evaluator.set_member(member_);
      const Index length = row_length_for(box.count[axis]);
      for (Index row = 0; row < box.count[1 - axis]; ++row) {
        for (Index along = 0; along < box.count[axis]; along += length) {
          Index3 start{box.first[0], box.first[1], z};
          start[axis] += along;
          start[1 - axis] += row;
          if (axis == 0) prefetcher_.advance();
          map.run_row(evaluator, launch_, axis, start, std::min(length, box.count[axis] - along));
        }
      }
    }
  }

  const MarchPlan& plan_;
  std::deque<Map>& maps_;
  Block block_;
  Index3 between_walls_;
  std::vector<View> views_;
  Launch launch_;
  Index member_ = 0;
  std::map<int, View> planes_;                   // the storage of each ring buffer
  std::vector<std::vector<Map::Piece>> pieces_;  // each layer's latest plane, cut at the edges
  std::map<const RowProgram*, RowEvaluator> evaluators_;
  Prefetcher prefetcher_;
};

class Stencil final : public Operation {
 public:
  Stencil(Backend& backend, const StencilSpec& spec)
      : backend_(backend),
        plan_(spec),
        between_walls_(spec.between_walls),
        members_(spec.map.members),
        unfused_(make_unfused_stencil(backend, spec, make_pointwise)) {
    for (const MarchPlan::Layer& layer : plan_.layers) maps_.emplace_back(layer.map);
  }

  void run(const Launch& launch) override {
    const Index3& count = launch.block.count;
    if (!suits_a_march(count)) {
      unfused_->run(launch);
      return;
    }
    const Index3 size = tile_size(count);
    const Index columns = ceil_div(count[0], size[0]);
    const Index tiles = columns * ceil_div(count[1], size[1]);
    const Index bytes = Marcher::bytes(plan_, size);
    std::byte* const memory = backend_.scratch(bytes * omp_get_max_threads());
    for (Map& map : maps_) map.set_scalars(launch.scalars);
    run_tasks(
        members_ * tiles * count[2], members_ * launch.block.points(), [&](Index begin, Index end) {
          Marcher marcher(plan_, maps_, launch, between_walls_, size,
                          memory + bytes * omp_get_thread_num());
          while (begin < end) {
            const Index number = begin / count[2] % tiles;
            Block tile{{number % columns * size[0], number / columns * size[1], begin % count[2]}};
            const Index3 most{size[0], size[1], end - begin};
            for (int axis = 0; axis < kAxes; ++axis)
              tile.count[axis] = std::min(most[axis], count[axis] - tile.first[axis]);
            marcher.march(begin / count[2] / tiles, tile);
            begin += tile.count[2];
          }
        });
  }

 private:
  [[nodiscard]] Index3 tile_size(const Index3& count) const {
    // A single plane has no march, and then only longer rows keep memory streaming.
    const Index width = even_piece(count[0], count[2] > 1 ? kTileWidth : 4 * kTileWidth);
    // A thread's share of the rows has the least margin when it is as deep as it is high.
    const Index share =
        ceil_div(ceil_div(count[0], width) * count[1] * count[2] * members_, omp_get_max_threads());
    const Index square = std::max<Index>(std::llround(std::sqrt(share)), ceil_div(share, count[2]));
    // Tiles may spill into the shared cache, which costs less than the margins of low tiles do.
    constexpr Index kOfSharedCache = Index{4} << 20;
    const Index height =
        std::min(square, plan_.rows_in_cache(width, cache_bytes_for_core(kOfSharedCache)));
    return {width, even_piece(count[1], std::max(height, 2 * plan_.reach + 1)), 1};
  }

  Backend& backend_;
  MarchPlan plan_;
  Index3 between_walls_;
  Index members_;
  std::deque<Map> maps_;
  std::unique_ptr<Operation> unfused_;
};

}  // namespace

// Single precision never marches: temporaries are kept in double, so its bits would depend on how
// many steps one kernel holds.
bool gains_by_marching(const StencilSpec& spec) {
  constexpr Index kLeastRowsInReaches = 3;  // with fewer rows, margins are too much of the work
  // The size is fixed rather than measured, because all ranks must fuse the same number of steps.
  constexpr Index kUsualCacheBytes = Index{2} << 20;
  const MarchPlan plan(spec);
  return spec.map.arithmetic == Precision::kDouble &&
         (spec.grid[0] == 0 || suits_a_march(spec.grid)) &&
         workload_of(spec, 0).operations <= spec.affordable_cost &&
         plan.rows_in_cache(kTileWidth, kUsualCacheBytes) >= kLeastRowsInReaches * plan.reach;
}

std::unique_ptr<Operation> make_stencil(Backend& backend, const StencilSpec& spec) {
  if (spec.temporaries.empty()) return make_pointwise(spec.map);
  return std::make_unique<Stencil>(backend, spec);
}

}  // namespace quench::cpu
