#include "kernels/buffer_recycler.hpp"

namespace quench {

// A full store starts afresh, so that sizes which never come again cannot block it.
void BufferRecycler::Kept::add(Buffer buffer, Index size) {
  await_work();
  if (bytes + size > capacity) {
    by_size.clear();
    bytes = 0;
  }
  by_size.emplace(size, std::move(buffer));
  bytes += size;
}

Buffer BufferRecycler::take(Index bytes) {
  if (bytes >= largest_) return allocate_(bytes);
  auto known = kept_->by_size.extract(bytes);
  if (known) kept_->bytes -= bytes;
  Buffer buffer = known ? std::move(known.mapped()) : allocate_(bytes);
  auto keep = [kept = kept_, release = buffer.get_deleter(), bytes](std::byte* memory) {
    kept->add({memory, release}, bytes);
  };
  return {buffer.release(), std::move(keep)};
}

}  // namespace quench
