#include "solvers/linear/multigrid_level.hpp"

#include <numeric>

#include "kernels/formula/neighbours.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

MultigridLevel::MultigridLevel(VectorSpace& space, Counts counts, bool is_finest)
    : space(space), counts(std::move(counts)), box(space.domain().box()) {
  const Index3 place = space.domain().split().place_of(space.domain().ranks().rank());
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::vector<Index>& of_ranks = this->counts[axis];
    whole.count[axis] = std::reduce(of_ranks.begin(), of_ranks.end());
    first[axis] = std::reduce(of_ranks.begin(), of_ranks.begin() + place[axis]);
    box.count[axis] = of_ranks[place[axis]];
    if (!is_finest) box.halo[axis] = std::min(box.halo[axis], Index{1});
  }
  const auto zeros = [&] { return is_finest ? space.make_vector() : space.make_vector(box); };
  conductances = {zeros(), zeros(), zeros()};
  sink_slope = zeros();
}

Bindings MultigridLevel::matrix(const ArrayArg& conductances_arg,
                                const ArrayArg& sink_slope_arg) const {
  Bindings bindings(sink_slope_arg, sink_slope.view());
  for (int axis = 0; axis < kAxes; ++axis)
    bindings.add(conductances_arg[axis], conductances[axis].view());
  return bindings;
}

void MultigridLevel::fill_matrix_halos(HaloExchange& halos) const {
  halos.fill(std::array{conductances[0].view(), conductances[1].view(), conductances[2].view()},
             box.count, 1);
}

Expr MultigridLevel::diagonal(const Grid& grid) {
  Expr sum = kSinkSlope.re();
  for (const int axis : axes_in(grid.long_axes()))
    sum = sum + (kConductances[axis].re() + shifted(kConductances[axis].re(), axis, 1));
  return sum;
}

Expr MultigridLevel::product(const Grid& grid, const Expr& x) {
  Expr sum = kSinkSlope.re() * x;
  for (const int axis : axes_in(grid.long_axes())) {
    sum = fma(kConductances[axis].re(), x - shifted(x, axis, -1), sum);
    sum = fma(shifted(kConductances[axis].re(), axis, 1), x - shifted(x, axis, 1), sum);
  }
  return sum;
}

}  // namespace quench
