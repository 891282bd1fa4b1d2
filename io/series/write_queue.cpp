#include "io/series/write_queue.hpp"

namespace quench::io {

WriteQueue::Done WriteQueue::submit(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  has_jobs_.notify_one();
  return jobs_.emplace_back(std::move(job)).get_future();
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
