// A ring of host buffers, which the device fills and background threads write out. The number of
// buffers bounds the memory that frames take while they wait for the disk.
#pragma once

#include <algorithm>
#include <deque>
#include <future>

#include "kernels/backend.hpp"

namespace quench::io {

class BufferRing {
 public:
  struct Slot {
    Buffer memory;
    Index bytes = 0;
    std::shared_future<void> emptied;  // set by whoever starts a job that reads the memory
  };

  explicit BufferRing(Backend& backend) : backend_(backend) {}
  BufferRing(const BufferRing&) = delete;
  BufferRing& operator=(const BufferRing&) = delete;
  ~BufferRing() { std::ranges::for_each(slots_, await); }

  // Adds buffers of `bytes` each, until there are `count`.
  void reserve(Index count, Index bytes) {
    while (std::ssize(slots_) < count) grow(slots_.emplace_front(), bytes);
  }

  // Waits until the least recently used buffer has been emptied, and returns it with room for
  // `bytes`. The ring must have a buffer.
  Slot& acquire(Index bytes) {
    slots_.push_back(std::move(slots_.front()));
    slots_.pop_front();
    await(slots_.back());
    return grow(slots_.back(), bytes);
  }

 private:
  static void await(const Slot& slot) {
    if (slot.emptied.valid()) slot.emptied.wait();
  }
  Slot& grow(Slot& slot, Index bytes) {
    if (bytes > slot.bytes) slot = {backend_.allocate_host(bytes), bytes, {}};
    return slot;
  }

  Backend& backend_;
  std::deque<Slot> slots_;  // the least recently used first
};

}  // namespace quench::io
