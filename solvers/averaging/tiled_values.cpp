#include "solvers/averaging/tiled_values.hpp"

#include <algorithm>
#include <exception>
#include <map>

namespace quench {

namespace {

constexpr Index kTileSide = 8;
constexpr Index kCellsBeyondBlock = 6;  // the deepest halo, and the neighbours of its cells

// The tiles along one axis that a rank needs. They may run on across a periodic seam.
struct TileRange {
  Index cells = 1;
  Index first = 0;
  Index count = 1;

  [[nodiscard]] Index all() const { return ceil_div(cells, kTileSide); }
};

TileRange range_of(Index cells, Index first, Index count, bool is_periodic) {
  TileRange range{cells};
  Index begin = first - kCellsBeyondBlock;
  Index last = first + count - 1 + kCellsBeyondBlock;
  if (!is_periodic)
    std::tie(begin, last) = std::pair(std::max(begin, Index{0}), std::min(last, cells - 1));
  if (last - begin + 2 * kTileSide >= cells) return {cells, 0, range.all()};
  range.first = (begin + cells) % cells / kTileSide;
  range.count = (last % cells / kTileSide - range.first + range.all()) % range.all() + 1;
  return range;
}

using Ranges = std::array<TileRange, kAxes>;

// The cells of a block of this rank's tiles, or nothing if it runs across a seam.
std::optional<Block> cells_in(const Ranges& ranges, const Block& tiles) {
  Block block;
  for (int axis = 0; axis < kAxes; ++axis) {
    const TileRange& range = ranges[axis];
    const Index first = (range.first + tiles.first[axis]) % range.all();
    if (first + tiles.count[axis] > range.all()) return std::nullopt;
    block.first[axis] = first * kTileSide;
    block.count[axis] = std::min(tiles.count[axis] * kTileSide, range.cells - block.first[axis]);
  }
  return block;
}

struct NeededTile {
  Block cells;
  Index place;  // among all of this rank's tiles
};

// Finds the tiles by bisection, so that one test can rule out a large block of them.
std::vector<NeededTile> needed_tiles(const Ranges& ranges, const Block& all_tiles,
                                     const std::function<bool(const Block&)>& is_needed) {
  std::vector<NeededTile> tiles;
  for (std::vector pending{all_tiles}; !pending.empty();) {
    const Block group = pending.back();
    pending.pop_back();
    const std::optional<Block> block = cells_in(ranges, group);
    if (block && !is_needed(*block)) continue;
    if (!block || group.points() > 1) {
      std::ranges::copy(halves_of(group), std::back_inserter(pending));
      continue;
    }
    tiles.push_back({*block, place_in(all_tiles, group.first)});
  }
  return tiles;
}

Expr lookup_in(Index3 shape, std::vector<double> values, const std::array<Expr, kAxes>& at) {
  auto table =
      std::make_shared<formula::LookupTable>(formula::LookupTable{shape, std::move(values)});
  table->is_cellwise = true;
  table->frequent_entries = 0;  // a kernel that reads tiles does so only at a boundary
  return Expr::lookup(std::move(table), at[0], at[1], at[2]);
}

// Calls work(i) for each i below `count`, on all threads.
void in_parallel(Index count, const std::function<void(Index)>& work) {
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic) default(none) shared(count, work, failure)
  for (Index i = 0; i < count; ++i) {
    try {
      work(i);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

std::vector<Expr> TiledValues::formulas(const CellBoxes& cells, const Block& own) const {
  Ranges ranges;
  Block all_tiles{.count = {1, 1, 1}};
  Block side{.count = {1, 1, 1}};
  std::array<Expr, kAxes> tile_of_point;
  Expr place_in_tile = 0;
  for (const int axis : axes_in(axes)) {
    const Index count = cells.grid().points[axis] + (with_last_face & axis_bit(axis) ? 1 : 0);
    const TileRange& range = ranges[axis] =
        range_of(count, own.first[axis], own.count[axis], (cells.periodic() & axis_bit(axis)) != 0);
    all_tiles.count[axis] = range.count;
    const Expr tile = Expr::apply(Op::kFloor, Expr::index(axis) * (1.0 / kTileSide));
    place_in_tile = place_in_tile + static_cast<double>(side.points()) *
                                        (Expr::index(axis) - static_cast<double>(kTileSide) * tile);
    side.count[axis] = kTileSide;
    tile_of_point[axis] = tile - static_cast<double>(range.first);
    if (range.first + range.count > range.all())
      tile_of_point[axis] =
          tile_of_point[axis] + static_cast<double>(range.all()) * less(tile_of_point[axis], 0);
  }

  const std::vector<NeededTile> tiles =
      own.points() > 0 ? needed_tiles(ranges, all_tiles, is_needed) : std::vector<NeededTile>();

  // By quantity and then by tile. A tile of zeros stays empty if the other tiles are 0 too.
  std::vector found(elsewhere.size(), Quantities(tiles.size()));
  in_parallel(std::ssize(tiles), [&](Index number) {
    const Block& tile = tiles[number].cells;
    Quantities values(elsewhere.size(), std::vector<double>(tile.points()));
    fill(tile, values);
    for (std::size_t q = 0; q < values.size(); ++q) {
      if (elsewhere[q].is(0) && std::ranges::count(values[q], 0.0) == tile.points()) continue;
      found[q][number].resize(side.points());
      for_each_cell(tile, [&](const Index3& cell) {
        found[q][number][place_in({tile.first, side.count}, cell)] =
            values[q][place_in(tile, cell)];
      });
    }
  });

  std::map<std::vector<double>, Expr> known_slots;
  std::vector<Expr> result;
  for (std::size_t q = 0; q < found.size(); ++q) {
    std::vector<double> slots(all_tiles.points());  // 0, or the tile's place in the table
    std::vector<double> table(side.points());
    for (std::size_t number = 0; number < tiles.size(); ++number) {
      const std::vector<double> values = std::move(found[q][number]);
      const Index next = std::ssize(table) / side.points();
      if (!values.empty()) slots[tiles[number].place] = static_cast<double>(next);
      table.insert(table.end(), values.begin(), values.end());
    }
    const auto [slot, is_new] = known_slots.try_emplace(slots);
    if (is_new) slot->second = lookup_in(all_tiles.count, std::move(slots), tile_of_point);
    const Index3 shape{side.points(), std::ssize(table) / side.points(), 1};
    result.push_back(select(slot->second,
                            lookup_in(shape, std::move(table), {place_in_tile, slot->second, 0}),
                            elsewhere[q]));
  }
  return result;
}

Expr cached_with_tiles(const Expr& formula, CoefficientCache& cache) {
  const auto is_tile = [](const Expr& node) {
    return node.op() == Op::kLookup && node.leaf().table->is_cellwise &&
           node.arguments()[1].op() == Op::kLookup;
  };
  int arrays_left = 4;  // further parts, such as those of many heaters, stay in their tiles
  return cache.cached(Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.uses().data || node.uses().scalars) return std::nullopt;
    const bool stores =
        std::ranges::any_of(formula::post_order({&node, 1}), is_tile) && arrays_left-- > 0;
    return stores ? cache.stored(node, cache.precision()) : node;
  })(formula));
}

}  // namespace quench
