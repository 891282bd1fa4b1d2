// A background thread that runs jobs in order, with a ring of host buffers that bounds the data
// waiting in them.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "kernels/backend.hpp"

namespace quench::io {

// The jobs must not call MPI, HDF5 or a back end. A job's exception is stored in its future.
class WriteQueue {
 public:
  using Done = std::shared_future<void>;

  WriteQueue(Backend& backend, Index buffer_bytes);
  WriteQueue(const WriteQueue&) = delete;
  WriteQueue& operator=(const WriteQueue&) = delete;
  ~WriteQueue() = default;

  // Grows the ring to at least that many buffers.
  void reserve(Index buffers);

  Done submit(std::function<void()> job);
  // Waits for a free buffer, calls `fill` on it, and queues `empty` to write it out.
  Done submit(const std::function<void(std::byte*)>& fill,
              std::function<void(const std::byte*)> empty);

 private:
  struct Slot {
    Buffer memory;
    Done emptied;
  };

  void work(const std::stop_token& stop);

  Backend& backend_;
  Index buffer_bytes_;
  std::deque<Slot> ring_;  // the least recently used first
  std::mutex mutex_;
  std::condition_variable_any has_jobs_;
  std::deque<std::packaged_task<void()>> jobs_;
  std::jthread thread_;  // last, so that the jobs finish before the other members are destroyed
};

}  // namespace quench::io
