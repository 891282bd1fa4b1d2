// The part of a back end that orders its work. The work on each stream runs in the order of its
// calls, and may still be running when those return.
#pragma once

#include <memory>
#include <string>

#include "kernels/base/block.hpp"

namespace quench {

// Operations run on the main stream. The other two take only copies, which a GPU's copy engines
// make while its kernels run. Whoever uses them must make the main stream wait for them in the end.
enum class StreamId : std::uint8_t { kMain, kOutbound, kInbound };

// A point in a stream, as a CUDA event is. This base class suits a back end whose work is done when
// its calls return.
class Event {
 public:
  virtual ~Event() = default;

  // Places the event after all the work that the stream has been given so far.
  virtual void record(StreamId /*stream*/) {}
  // Whether the work before the event is done.
  [[nodiscard]] virtual bool query() const { return true; }
  virtual void wait() {}
  // Makes the stream's later work wait for the event where it now stands. The host goes on.
  virtual void hold_back(StreamId /*stream*/) {}
};

// An event that other processes on the node can open by its handle.
struct SharedEvent {
  std::unique_ptr<Event> event;
  std::string handle;
};

class Queue {
 public:
  virtual ~Queue() = default;

  // Copies a box of `count` elements. Either array may be in host memory, or in another rank's. The
  // stride along x must be 1, and that along z a multiple of that along y.
  virtual void copy_box(const View& to, const View& from, const Index3& count, StreamId stream) = 0;
  void copy(std::byte* to, const std::byte* from, Index bytes) {
    const Index3 strides{1, bytes, bytes};
    copy_box({to, strides, 1}, {const_cast<std::byte*>(from), strides, 1}, {bytes, 1, 1},
             StreamId::kMain);
  }

  virtual std::unique_ptr<Event> make_event() { return std::make_unique<Event>(); }
  // A process must drop an event that it has opened before the owner does.
  virtual SharedEvent make_shared_event() { return {make_event(), {}}; }
  virtual std::unique_ptr<Event> open_event(const std::string& /*handle*/) { return make_event(); }

  // Waits for the main stream, and for all kernels that are still being compiled.
  virtual void synchronize() = 0;
};

}  // namespace quench
