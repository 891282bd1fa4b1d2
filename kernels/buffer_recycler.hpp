// Keeps small buffers that have been dropped, and hands them out again. An ensemble may make
// thousands of simulations in turn, and a GPU's driver is slow to allocate and to free.
#pragma once

#include <map>

#include "kernels/base/block.hpp"
#include "kernels/base/buffer.hpp"

namespace quench {

class BufferRecycler {
 public:
  using Allocate = std::function<Buffer(Index bytes)>;

  // Keeps buffers of under `largest` bytes, up to `capacity` bytes in all. `await_work` is called
  // when one is dropped, and must wait for all that may still use it. It must not throw.
  BufferRecycler(Allocate allocate, std::function<void()> await_work, Index largest, Index capacity)
      : allocate_(std::move(allocate)),
        largest_(largest),
        kept_(std::make_shared<Kept>(Kept{std::move(await_work), capacity})) {}

  // The buffer may outlive the recycler.
  Buffer take(Index bytes);

 private:
  struct Kept {
    std::function<void()> await_work;
    Index capacity;
    Index bytes = 0;
    std::multimap<Index, Buffer> by_size{};

    void add(Buffer buffer, Index size);
  };

  Allocate allocate_;
  Index largest_;
  std::shared_ptr<Kept> kept_;
};

}  // namespace quench
