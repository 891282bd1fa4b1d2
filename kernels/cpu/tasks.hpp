// Spreads a traversal over OpenMP threads in tasks that do not depend on the number of threads.
// Each task has totals of its own, folded in task order, so the bits do not depend on it either.
#pragma once

#include <omp.h>

#include <algorithm>
#include <exception>
#include <vector>

#include "kernels/cpu/rows.hpp"

namespace quench::cpu {

// Calls work(begin, end) with a share of the tasks on each thread.
template <class Work>
void share_tasks(Index tasks, Index points, const Work& work) {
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

class TaskTotals {
 public:
  explicit TaskTotals(std::vector<ReduceOp> folds)
      : folds_(std::move(folds)), results_(folds_.size()) {}

  void reset(Index tasks) {
    partials_.resize(tasks * folds_.size());
    for (std::size_t i = 0; i < partials_.size(); ++i) partials_[i] = identity(fold(i));
  }

  void add(Index task, std::size_t total, const double* terms, Index n) {
    double& partial = partials_[task * folds_.size() + total];
    partial = combine(folds_[total], partial, fold_row(folds_[total], terms, n));
  }

  // Combines the tasks' partial results. Until then, the results are those of the run before.
  void finish() {
    std::ranges::transform(folds_, results_.begin(), identity);
    for (std::size_t i = 0; i < partials_.size(); ++i) {
      double& total = results_[i % folds_.size()];
      total = combine(fold(i), total, partials_[i]);
    }
  }

  [[nodiscard]] const std::vector<double>& results() const { return results_; }
  View view(std::size_t reduction) {
    return result_view(results_.data(), results_.size(), reduction);
  }

 private:
  [[nodiscard]] ReduceOp fold(std::size_t partial) const { return folds_[partial % folds_.size()]; }

  std::vector<ReduceOp> folds_;
  std::vector<double> partials_;
  std::vector<double> results_;
};

}  // namespace quench::cpu
