// A background thread that runs jobs in the order in which they were submitted.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace quench::io {

// The jobs must not call MPI, HDF5 or a back end. A job's exception is stored in its future.
class WriteQueue {
 public:
  using Done = std::shared_future<void>;

  Done submit(std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    has_jobs_.notify_one();
    return jobs_.emplace_back(std::move(job)).get_future();
  }

 private:
  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_jobs_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
      std::packaged_task<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_jobs_;
  std::deque<std::packaged_task<void()>> jobs_;
  // The thread comes last, so that the jobs finish before the other members are destroyed.
  std::jthread thread_{[this](const std::stop_token& stop) { work(stop); }};
};

}  // namespace quench::io
