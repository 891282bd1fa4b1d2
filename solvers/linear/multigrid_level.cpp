#include "solvers/linear/multigrid_level.hpp"

#include <numeric>

#include "kernels/formula/neighbours.hpp"

namespace quench {

using formula::Expr;

std::vector<int> coupled_axes(const Grid& grid) {
  std::vector<int> axes;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (grid.long_axes() & axis_bit(axis)) axes.push_back(axis);
  }
  return axes;
}

MultigridLevel::MultigridLevel(Domain& domain, VectorSpace& space, Counts counts, bool is_finest)
    : domain_(&domain),
      space_(&space),
      counts_(std::move(counts)),
      is_finest_(is_finest),
      place_(domain.split().place_of(domain.ranks().rank())),
      box_(domain.box()) {
  for (int axis = 0; axis < kAxes && !is_finest; ++axis) {
    box_.count[axis] = counts_[axis][place_[axis]];
    box_.halo[axis] = std::min(box_.halo[axis], Index{1});
  }
  for (Field& conductance : conductances_) conductance = make_vector();
  sink_slope_ = make_vector();
}

Field MultigridLevel::make_vector() const {
  if (is_finest_) return space_->make_vector();
  const ArrayType type{kReal, domain_->precision()};
  Buffer memory = domain_->backend().allocate(box_.bytes(type));
  const View view = box_.view(memory.get(), type);
  space_->clear(view, box_);
  return {std::move(memory), type, {view, view}};
}

Index3 MultigridLevel::total() const {
  Index3 total{};
  for (int axis = 0; axis < kAxes; ++axis) {
    total[axis] = std::reduce(counts_[axis].begin(), counts_[axis].end());
  }
  return total;
}

Index3 MultigridLevel::first() const {
  Index3 first{};
  for (int axis = 0; axis < kAxes; ++axis) {
    first[axis] = std::reduce(counts_[axis].begin(), counts_[axis].begin() + place_[axis]);
  }
  return first;
}

Bindings MultigridLevel::matrix(const ArrayArg& conductances, const ArrayArg& sink_slope) const {
  Bindings bindings(sink_slope, sink_slope_.view());
  for (int axis = 0; axis < kAxes; ++axis)
    bindings.add(conductances[axis], conductances_[axis].view());
  return bindings;
}

void MultigridLevel::fill_matrix_halos(HaloExchange& halos) const {
  halos.fill(std::array{conductances_[0].view(), conductances_[1].view(), conductances_[2].view()},
             box_.count, 1);
}

Expr MultigridLevel::diagonal(const Grid& grid) {
  Expr sum = kSinkSlope.re();
  for (const int axis : coupled_axes(grid))
    sum = sum + (kConductances[axis].re() + shifted(kConductances[axis].re(), axis, 1));
  return sum;
}

Expr MultigridLevel::product(const Grid& grid, const Expr& x) {
  Expr sum = kSinkSlope.re() * x;
  for (const int axis : coupled_axes(grid)) {
    sum = fma(kConductances[axis].re(), x - shifted(x, axis, -1), sum);
    sum = fma(shifted(kConductances[axis].re(), axis, 1), x - shifted(x, axis, 1), sum);
  }
  return sum;
}

}  // namespace quench
