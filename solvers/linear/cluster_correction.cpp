#include "solvers/linear/cluster_correction.hpp"

#include "kernels/formula/neighbours.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

namespace {

constexpr ArrayArg kStrongest = ArrayArg::field("strongest", kReal);
constexpr ArrayArg kByCell = ArrayArg::field("by_cell", kReal);
constexpr ResultName kJumps{"jumps"};

constexpr double kWeak = 0.02;  // as a share of another conductance

// The conductance of a cell's lower (0) or upper (1) face.
Expr conductance_of(int axis, int side) { return shifted(kConductances[axis].re(), axis, side); }

// Whether a face joins its two cells into one cluster: it must not be weak for either of them.
Expr joins(int axis, int side) {
  const Expr strongest = max(kStrongest.re(), shifted(kStrongest.re(), axis, 2 * side - 1));
  return less(kWeak * strongest, conductance_of(axis, side));
}

}  // namespace

bool ClusterCorrection::can_help() {
  if (!jumps_) {
    Domain& domain = matrix_.space.domain();
    Expr jumps = 0;
    for (const int axis : axes_in(domain.grid().long_axes())) {
      const Expr weaker = min(conductance_of(axis, 0), conductance_of(axis, 1));
      const Expr stronger = max(conductance_of(axis, 0), conductance_of(axis, 1));
      jumps = jumps + less(0, weaker) * less(weaker, kWeak * stronger);
    }
    jumps_.emplace(domain, KernelSpec{"cluster_jumps", {}, {max_of(kJumps, jumps)}});
  }
  return jumps_->run_on(matrix_.local(), matrix_.matrix()).results()[kJumps] > 0;
}

void ClusterCorrection::find_clusters(Field& strongest, Field& work) {
  Domain& domain = matrix_.space.domain();
  if (!kernels_) {
    Expr largest = 0;
    Expr links = 0;
    Expr leak = kSinkSlope.re();
    for (const int axis : axes_in(domain.grid().long_axes())) {
      links = links + static_cast<double>(axis_bit(axis)) * joins(axis, 0);
      for (const int side : {0, 1}) {
        largest = max(largest, conductance_of(axis, side));
        leak = leak + select(joins(axis, side), 0, conductance_of(axis, side));
      }
    }
    // A cell that conducts to no other is left to the smoother.
    kernels_ = {
        {domain, KernelSpec{"cluster_strongest", {{kStrongest, largest}}}},
        {domain, KernelSpec{"cluster_links", {{kByCell, select(kStrongest.re(), links, -1)}}}},
        {domain, KernelSpec{"cluster_leaks", {{kByCell, leak}}}}};
  }
  const Bindings arguments{matrix_.matrix(),
                           {kStrongest, strongest.view_for_writing()},
                           {kByCell, work.view_for_writing()}};
  kernels_->strongest.run_on(matrix_.local(), arguments);
  halos_.fill(std::array{strongest.view()}, matrix_.box.count, 1);
  kernels_->links.run_on(matrix_.local(), arguments);
  clusters_.emplace(domain, periodic_, work);
  kernels_->leaks.run_on(matrix_.local(), arguments);
  leaks_ = clusters_->sums(work);
}

void ClusterCorrection::apply(Field& r, Field& z, Field& work) {
  if (is_used_ && !clusters_) find_clusters(z, work);
  multigrid_.apply(r, z, work);
  if (!clusters_) return;
  std::vector<double> corrections = clusters_->sums(r);
  for (std::size_t i = 0; i < corrections.size(); ++i)
    corrections[i] = leaks_[i] > 0 ? corrections[i] / leaks_[i] : 0;
  clusters_->spread(corrections, work);
  matrix_.space.scale_and_add(z, 1, work);
}

}  // namespace quench
