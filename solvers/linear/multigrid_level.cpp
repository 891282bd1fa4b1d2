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

MultigridLevel::MultigridLevel(Domain& domain, Counts counts, bool is_finest)
    : domain_(&domain),
      counts_(std::move(counts)),
      place_(domain.split().place_of(domain.ranks().rank())),
      box_(domain.box(Layout::kPrimary)) {
  const ArrayType type{false, domain.precision()};
  clear_ = domain.backend().prepare(PointwiseSpec{type.precision, {type}, {{0, 0.0}}});
  for (int axis = 0; axis < kAxes && !is_finest; ++axis) {
    box_.count[axis] = counts_[axis][place_[axis]];
    box_.halo[axis] = std::min(box_.halo[axis], Index{1});
  }
  for (Field& array : arrays_) {
    array = is_finest ? domain.make_field() : Field{domain.backend().allocate(box_.bytes(type))};
    clear(array);
  }
}

void MultigridLevel::clear(Field& field) const {
  const Block all = box_.readable();
  const View view = box_.view(field.memory.get(), {false, domain_->precision()});
  clear_->run({all, std::array{view.narrowed({}, all)}, {}});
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

View MultigridLevel::view(int array) const {
  return box_.view(arrays_.at(array).memory.get(), {false, domain_->precision()});
}

std::vector<View> MultigridLevel::views() const {
  std::vector<View> all(kArrays);
  for (int array = 0; array < kArrays; ++array) all[array] = view(array);
  return all;
}

void MultigridLevel::run(Operation& operation, std::span<const View> others,
                         std::span<const double> scalars) const {
  std::vector<View> arrays = views();
  arrays.insert(arrays.end(), others.begin(), others.end());
  operation.run({{.count = box_.count}, arrays, scalars, box_.readable()});
}

PointwiseSpec MultigridLevel::spec(const Domain& domain, AxisSet finer, AxisSet coarser) {
  PointwiseSpec spec{domain.precision(),
                     std::vector(kArrays, ArrayType{false, domain.precision()})};
  spec.arrays.resize(std::size_t{2} * kArrays,
                     {false, domain.precision(), kAllAxes, finer, coarser});
  return spec;
}

Expr MultigridLevel::diagonal(const Grid& grid) {
  Expr sum = load(kSinkSlope);
  for (const int axis : coupled_axes(grid)) sum = sum + (load(axis) + shifted(load(axis), axis, 1));
  return sum;
}

Expr MultigridLevel::product(const Grid& grid, const Expr& x) {
  Expr sum = load(kSinkSlope) * x;
  for (const int axis : coupled_axes(grid)) {
    sum = fma(load(axis), x - shifted(x, axis, -1), sum);
    sum = fma(shifted(load(axis), axis, 1), x - shifted(x, axis, 1), sum);
  }
  return sum;
}

}  // namespace quench
