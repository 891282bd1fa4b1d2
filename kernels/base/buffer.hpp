// The owner of an allocation on a device.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace quench {

// Owns memory from a back end. Only that back end's operations and copies may touch the memory,
// unless it came from DeviceMemory::allocate_host.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

}  // namespace quench
