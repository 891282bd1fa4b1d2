#include "io/file/output_grid.hpp"

#include <numeric>

namespace quench::io {

std::vector<double> OutputGrid::coordinates(int axis) const {
  std::vector<double> all(points()[axis]);
  for (Index i = 0; i < std::ssize(all); ++i) all[i] = coordinate(axis, i);
  return all;
}

std::vector<double> OutputGrid::faces(int axis) const {
  if (stride == 1) return grid.grading[axis].faces();
  const std::vector<double> at = coordinates(axis);
  std::vector<double> all{grid.lower[axis]};
  for (std::size_t i = 1; i < at.size(); ++i) all.push_back(std::midpoint(at[i - 1], at[i]));
  all.push_back(grid.upper[axis]);
  return all;
}

}  // namespace quench::io
