#include "io/series/write_queue.hpp"

namespace quench::io {

WriteQueue::WriteQueue(Backend& backend, Index buffer_bytes)
    : backend_(backend),
      buffer_bytes_(buffer_bytes),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

void WriteQueue::reserve(Index buffers) {
  while (std::ssize(ring_) < buffers) ring_.push_front({backend_.allocate_host(buffer_bytes_), {}});
}

WriteQueue::Done WriteQueue::submit(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  has_jobs_.notify_one();
  return jobs_.emplace_back(std::move(job)).get_future();
}

WriteQueue::Done WriteQueue::submit(const std::function<void(std::byte*)>& fill,
                                    std::function<void(const std::byte*)> empty) {
  ring_.push_back(std::move(ring_.front()));
  ring_.pop_front();
  Slot& slot = ring_.back();
  if (slot.emptied.valid()) slot.emptied.wait();
  fill(slot.memory.get());
  slot.emptied = submit([empty = std::move(empty), data = slot.memory.get()] { empty(data); });
  return slot.emptied;
}

void WriteQueue::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_jobs_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
    std::packaged_task<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    lock.lock();
  }
}

}  // namespace quench::io
