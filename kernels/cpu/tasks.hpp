// Spreads a traversal over OpenMP threads, in tasks that do not depend on the number of threads.
// Each task has partial reductions of its own, which are combined in task order, so their bits do
// not depend on that number either.
#pragma once

#include <omp.h>

#include <algorithm>
#include <exception>
#include <vector>

#include "kernels/cpu/rows.hpp"

namespace quench::cpu {

// Calls work(begin, end) with a share of the tasks on each thread.
template <class Work>
void run_tasks(Index tasks, Index points, const Work& work) {
  constexpr Index kFewestParallelPoints = 8192;
  if (points < kFewestParallelPoints || tasks == 1 || omp_get_max_threads() == 1) {
    work(Index{0}, tasks);
    return;
  }
  std::exception_ptr failure;
#pragma omp parallel
  {
    const Index thread = omp_get_thread_num();
    const Index threads = omp_get_num_threads();
    try {
      work(tasks * thread / threads, tasks * (thread + 1) / threads);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

class TaskReductions {
 public:
  TaskReductions(std::vector<ReduceOp> ops, Index members)
      : ops_(std::move(ops)), members_(members), results_(members * ops_.size()) {}

  // Makes room for so many tasks of each member.
  void reset(Index tasks) {
    tasks_ = tasks;
    partials_.resize(members_ * tasks * ops_.size());
    set_to_identity(partials_);
  }

  void add(Index member, Index task, std::size_t reduction, const double* terms, Index n) {
    double& partial = partials_[(member * tasks_ + task) * ops_.size() + reduction];
    partial = combine(ops_[reduction], partial, reduce_row(ops_[reduction], terms, n));
  }

  // Combines the tasks' partial results. Until then, the results are those of the run before.
  void finish() {
    set_to_identity(results_);
    auto partial = partials_.begin();
    for (std::size_t first = 0; first < results_.size(); first += ops_.size()) {
      for (Index task = 0; task < tasks_; ++task) {
        for (std::size_t i = 0; i < ops_.size(); ++i)
          results_[first + i] = combine(ops_[i], results_[first + i], *partial++);
      }
    }
  }

  [[nodiscard]] std::size_t count() const { return ops_.size(); }
  [[nodiscard]] const std::vector<double>& results() const { return results_; }
  View view(std::size_t reduction) {
    return result_view(results_.data(), ops_.size(), reduction, members_);
  }

 private:
  void set_to_identity(std::vector<double>& values) const {
    for (auto next = values.begin(); next != values.end();)
      next = std::ranges::transform(ops_, next, identity).out;
  }

  std::vector<ReduceOp> ops_;
  Index members_;
  Index tasks_ = 0;
  std::vector<double> partials_;
  std::vector<double> results_;
};

}  // namespace quench::cpu
