// The order in which a stencil's temporaries can be computed, and how far beyond the block each is
// needed.
#pragma once

#include <map>
#include <optional>

#include "kernels/operations.hpp"

namespace quench {

// An array or a temporary, as the kind of leaf that reads it and its number.
using StencilSource = std::pair<Op, int>;
std::optional<StencilSource> source_of(const Expr& node);

// A number of points on each side of a block.
struct Margin {
  formula::Offset below{};
  formula::Offset above{};

  auto operator<=>(const Margin&) const = default;  // NOLINT(modernize-use-nullptr)
  [[nodiscard]] Block around(Block block) const;
};

// The part of `box`, in the local points of `block`, that lies within StencilSpec::between_walls.
Block within_walls(Block box, const Block& block, const Index3& between_walls);

struct StencilLayers {
  // Temporaries that cover the same points. They read only layers of a lower level.
  struct Layer {
    int level;
    Margin margin;
    std::vector<std::size_t> temporaries;
  };

  explicit StencilLayers(const StencilSpec& spec);

  [[nodiscard]] int reach() const;

  std::map<StencilSource, Margin> margins;  // for each source that the outputs depend on
  // When each source is computed margin.above[2] planes ahead of the outputs, how many of its
  // latest planes along z are still needed. That is the length of its ring buffer.
  std::map<StencilSource, int> live_planes;
  std::vector<Layer> layers;  // in order of level
};

}  // namespace quench
