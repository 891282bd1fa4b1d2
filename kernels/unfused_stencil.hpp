// The fallback for stencils whose temporaries a back end cannot keep on the chip.
#pragma once

#include <functional>
#include <memory>

#include "kernels/backend.hpp"

namespace quench {

using MapMaker = std::function<std::unique_ptr<Operation>(const PointwiseSpec&)>;

// Makes any stencil on any back end, as a map for each layer of temporaries. The temporaries go
// through scratch memory, a piece of the block at a time.
std::unique_ptr<Operation> make_unfused_stencil(Backend& backend, const StencilSpec& spec,
                                                const MapMaker& make_map);

}  // namespace quench
