#pragma once

#include <functional>
#include <memory>

#include "kernels/backend.hpp"

namespace quench {

using MapMaker = std::function<std::unique_ptr<Operation>(const PointwiseSpec&)>;

// Any stencil on any back end, as a map for each layer of interims. They pass through scratch
// memory, a piece of the block at a time.
std::unique_ptr<Operation> make_unfused_stencil(Backend& backend, const StencilSpec& spec,
                                                const MapMaker& make_map);

}  // namespace quench
