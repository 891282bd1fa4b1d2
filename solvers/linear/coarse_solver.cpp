#include "solvers/linear/coarse_solver.hpp"

#include <algorithm>
#include <numeric>

namespace quench {

CoarseSolver::CoarseSolver(Domain& domain)
    : domain_(domain),
      download_(domain.backend().prepare_copy(kRealDouble, {false, domain.precision()})),
      upload_(domain.backend().prepare_copy({false, domain.precision()}, kRealDouble)) {}

View CoarseSolver::own_part(const MultigridLevel& level) const {
  return View::dense(host_.get(), kRealDouble, level.whole.count).narrowed({}, {level.first});
}

std::vector<double> CoarseSolver::gather(const MultigridLevel& level, const Field& array) {
  const std::span values(reinterpret_cast<double*>(host_.get()), cells_);
  domain_.backend().synchronize();  // the last upload may still be reading
  std::ranges::fill(values, 0);
  download_->run({level.local(), std::array{own_part(level), array.view()}, {}});
  domain_.backend().synchronize();
  return domain_.ranks().allreduce(values, std::vector(values.size(), ReduceOp::kSum));
}

// Eliminating a cell couples its neighbours and shares its sink slope among them. Keeping the sink
// slopes apart from the diagonal means that nothing is ever subtracted, so even the smallest
// survives rounding.
void CoarseSolver::factorise(const MultigridLevel& level) {
  const Index3 total = level.whole.count;
  const Index n = level.whole.points();
  if (n != cells_) host_ = domain_.backend().allocate_host(kRealDouble.bytes(total));
  cells_ = n;
  couplings_.assign(n * n, 0);
  Index stride = 1;
  for (int axis = 0; axis < kAxes; stride *= total[axis++]) {
    const std::vector<double> conductances = gather(level, level.conductances[axis]);
    for (Index i = 0; i < n; ++i) {
      const Index below =
          i / stride % total[axis] > 0 ? i - stride : i + (total[axis] - 1) * stride;
      couplings_[std::min(i, below) * n + std::max(i, below)] += conductances[i];
    }
  }
  std::vector<double> sink_slopes = gather(level, level.sink_slope);
  inverse_pivots_.assign(n, 0);
  row_ends_.assign(n, n);
  for (Index k = 0; k < n; ++k) {
    const double* const row = &couplings_[k * n];
    Index& end = row_ends_[k];
    while (end > k + 1 && row[end - 1] == 0) --end;
    const double pivot = std::accumulate(row + k + 1, row + end, sink_slopes[k]);
    if (pivot <= 0) continue;
    inverse_pivots_[k] = 1 / pivot;
    for (Index i = k + 1; i < end; ++i) {
      const double share = row[i] / pivot;
      if (share == 0) continue;
      sink_slopes[i] += share * sink_slopes[k];
      for (Index j = i + 1; j < end; ++j) couplings_[i * n + j] += share * row[j];
    }
  }
}

void CoarseSolver::solve(const MultigridLevel& level, const Field& rhs, Field& solution) {
  const Index n = cells_;
  std::vector<double> x = gather(level, rhs);
  for (Index k = 0; k < n; ++k) {
    const double passed_on = x[k] * inverse_pivots_[k];
    for (Index i = k + 1; i < row_ends_[k]; ++i) x[i] += couplings_[k * n + i] * passed_on;
  }
  for (Index k = n - 1; k >= 0; --k) {
    for (Index j = k + 1; j < row_ends_[k]; ++j) x[k] += couplings_[k * n + j] * x[j];
    x[k] *= inverse_pivots_[k];
  }
  std::ranges::copy(x, reinterpret_cast<double*>(host_.get()));
  upload_->run({level.local(), std::array{solution.view_for_writing(), own_part(level)}, {}});
}

}  // namespace quench
