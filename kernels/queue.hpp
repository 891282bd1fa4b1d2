// The part of a back end that orders its work. Operations and copies run in the order of their
// calls, and may still be running when those return.
#pragma once

#include <memory>

#include "kernels/base/block.hpp"

namespace quench {

// A point in a queue that the host can wait for, as a CUDA event is. This base class suits a back
// end whose work is done when its calls return.
class Event {
 public:
  virtual ~Event() = default;

  // Places the event after all the work that has been queued so far.
  virtual void record() {}
  // Whether the work before the event is done.
  [[nodiscard]] virtual bool query() const { return true; }
  virtual void wait() {}
};

class Queue {
 public:
  virtual ~Queue() = default;

  // Either address may be in host memory.
  virtual void copy(std::byte* to, const std::byte* from, Index bytes) = 0;

  virtual std::unique_ptr<Event> make_event() { return std::make_unique<Event>(); }

  // Waits for all work, and for all kernels that are still being compiled.
  virtual void synchronize() = 0;
};

}  // namespace quench
