// The part of a back end that allocates memory, and counts how much it holds.
#pragma once

#include <string>

#include "kernels/base/block.hpp"
#include "kernels/base/buffer.hpp"

namespace quench {

enum class MemoryKind : std::uint8_t { kDevice, kHost };

// Memory that other processes on the node can open by its handle.
struct SharedBuffer {
  Buffer memory;
  std::string handle;
};

class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  // How much more could be allocated, by all the processes that share the device.
  [[nodiscard]] virtual Index available_bytes() const = 0;
  // The most that allocate() and allocate_shared() have held on the device at one time.
  [[nodiscard]] Index peak_bytes() const { return peak_bytes_; }

  Buffer allocate(Index bytes) { return counted(allocate_uncounted(bytes), bytes); }

  // Pinned memory, which operations can use, and the host too after Queue::synchronize().
  virtual Buffer allocate_host(Index bytes) = 0;

  // Sharing throws on a device that cannot share. A process must drop a buffer that it has opened
  // before the owner frees the memory. Shared host memory is pinned, and only copies may use it.
  SharedBuffer allocate_shared(Index bytes, MemoryKind kind);
  Buffer open_shared(const std::string& handle, MemoryKind kind);

 private:
  Buffer counted(Buffer buffer, Index bytes);
  virtual Buffer allocate_uncounted(Index bytes) = 0;
  virtual SharedBuffer allocate_shared_uncounted(Index bytes);
  virtual Buffer open_device_memory(const std::string& handle);
  virtual Buffer pinned(Buffer pages, Index /*bytes*/) { return pages; }

  Index held_bytes_ = 0;
  Index peak_bytes_ = 0;
};

}  // namespace quench
