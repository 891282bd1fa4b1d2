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
  explicit TaskReductions(std::vector<ReduceOp> ops)
      : ops_(std::move(ops)), results_(ops_.size()) {}

  void reset(Index tasks) {
    partials_.resize(tasks * ops_.size());
    for (std::size_t i = 0; i < partials_.size(); ++i)
      partials_[i] = identity(ops_[i % ops_.size()]);
  }

  void add(Index task, std::size_t reduction, const double* terms, Index n) {
    double& partial = partials_[task * ops_.size() + reduction];
    partial = combine(ops_[reduction], partial, reduce_row(ops_[reduction], terms, n));
  }

  // Combines the tasks' partial results. Until then, the results are those of the run before.
  void finish() {
    std::ranges::transform(ops_, results_.begin(), identity);
    for (std::size_t i = 0; i < partials_.size(); ++i) {
      const std::size_t which = i % ops_.size();
      results_[which] = combine(ops_[which], results_[which], partials_[i]);
    }
  }

  [[nodiscard]] const std::vector<double>& results() const { return results_; }
  View view(std::size_t reduction) {
    return result_view(results_.data(), results_.size(), reduction);
  }

 private:
  std::vector<ReduceOp> ops_;
  std::vector<double> partials_;
  std::vector<double> results_;
};

}  // namespace quench::cpu
