// Arrays and parts on an axis of unequal cells.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

#include "io/deck/array_parameters.hpp"
#include "io/vtk/image.hpp"
#include "kernels/formula/parser.hpp"
#include "kernels/formula/tape.hpp"

namespace quench::io {
namespace {

// The unit cube, with cells that widen along x.
Grid widening_grid() {
  Grid grid{3, {24, 20, 20}, {0, 0, 0}, {1, 1, 1}};
  std::vector<double> faces;
  for (int i = 0; i <= 24; ++i) faces.push_back(i * (i + 6) / (24.0 * 30));
  grid.grading[0] = Grading(faces);
  return grid;
}

formula::PointValues parameter_from(const std::string& name, const std::string& content,
                                    const Grid& grid) {
  const std::filesystem::path folder = testing::TempDir();
  const std::string own_name = std::to_string(getpid()) + name;
  std::ofstream(folder / own_name, std::ios::binary) << content;
  const toml::table entry{{"file", own_name}};
  const Value value = ArrayParameters(folder, grid, 0, Extension::kClamp).read(Entry(entry), 1);
  std::filesystem::remove(folder / own_name);
  return formula::PointValues(value.re);
}

double value_at_point(formula::PointValues& values, std::array<double, kAxes> point) {
  return values([&](const Expr& leaf) { return point.at(leaf.leaf().id); });
}

TEST(GradedAxes, KeepTheFacesOfAPartInPlace) {
  if (vtk::library_version().empty()) GTEST_SKIP() << "this build has no VTK";
  const std::array<std::string, 4> corners{"0 0 0", "0.9 0 0", "0 0.9 0", "0 0 0.9"};
  std::string text = "solid\n";
  for (int facet = 0; facet < 4; ++facet) {
    text += "facet normal 0 0 0\nouter loop\n";
    for (int i = 0; i < 3; ++i) text += "vertex " + corners[(facet + i) % 4] + "\n";
    text += "endloop\nendfacet\n";
  }
  formula::PointValues part = parameter_from(".stl", text + "endsolid\n", widening_grid());
  for (const double x : {0.08, 0.13, 0.27, 0.41, 0.55}) {
    const double y = (0.9 - x) / 2;
    EXPECT_EQ(value_at_point(part, {x - 1e-6, y, y}), 1) << x;
    EXPECT_EQ(value_at_point(part, {x + 1e-6, y, y}), 0) << x;
  }
}

TEST(GradedAxes, GiveEachCellThePixelAtItsCentre) {
  if (vtk::library_version().empty()) GTEST_SKIP() << "this build has no VTK";
  // A TIFF file with one row of as many pixels as the axis has cells, each holding its number.
  std::string file{'I', 'I', 42, 0, 32, 0, 0, 0};
  for (char pixel = 0; pixel < 24; ++pixel) file += pixel;
  file += {6, 0};
  for (const auto& [tag, value] :
       {std::pair<char, char>{0, 24}, {1, 1}, {2, 8}, {6, 1}, {17, 8}, {23, 24}})
    file += {tag, 1, 3, 0, 1, 0, 0, 0, value, 0, 0, 0};
  Grid grid = widening_grid();
  grid.points[2] = 1;
  formula::PointValues labels = parameter_from(".tif", file + std::string(4, '\0'), grid);
  for (Index cell = 0; cell < 24; ++cell) {
    const double pixel = std::floor(24 * grid.coordinate(0, cell));
    for (const double x : {grid.face(0, cell) + 1e-9, grid.face(0, cell + 1) - 1e-9})
      EXPECT_EQ(value_at_point(labels, {x, 0.5, 0.5}), pixel) << cell;
  }
}

TEST(GradedAxes, RefuseSmoothNoise) {
  const Value k_max = 3;
  EXPECT_THROW(
      ArrayParameters("", widening_grid(), 0, Extension::kClamp).smooth_noise({{&k_max, 1}, 0}),
      formula::FormulaError);
}

}  // namespace
}  // namespace quench::io
