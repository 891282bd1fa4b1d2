// Proves which pairs of a node's ranks can write into each other's memory. Only sending tells: the
// cards may lack a link, the scheduler may hide them, and with an IOMMU on PCIe the memory opens
// but the writes vanish.
#pragma once

#include <string>
#include <vector>

#include "kernels/backend.hpp"
#include "solvers/comm/communicator.hpp"

namespace quench {

constexpr const char* kLostWrites =
    "what one GPU wrote to the other did not arrive; an IOMMU or ACS may be in the way";

// Collective. For each rank of `node`, why it and this one cannot share that kind of memory and
// their events; empty if they can. Both ranks of a pair get the same answer.
std::vector<std::string> try_peers(Backend& backend, const Communicator& node, MemoryKind kind);

}  // namespace quench
