#include "solvers/heat/balance/material_rows.hpp"

#include <cmath>
#include <mutex>
#include <unordered_map>

#include "solvers/averaging/quadrature.hpp"
#include "solvers/averaging/separation.hpp"
#include "solvers/averaging/tiled_values.hpp"

namespace quench::heat {

namespace {

using Row = std::array<double, MaterialRows::kColumns>;

struct HashOfRow {
  std::size_t operator()(const Row& row) const {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(row.data()), sizeof(row)});
  }
};

std::vector<Expr> columns_of(const Mesh& mesh, const CellCoordinates& cells,
                             const Model& averaged) {
  CoefficientCache none = CoefficientCache::none(mesh);
  const Materials materials(cells, averaged, {}, [](const Expr& formula) { return formula; }, none);
  std::vector<Expr> columns(MaterialRows::kColumns);
  for (int face = 0; face < kBoxFaces; ++face)
    columns[face] = materials.conductances[face / 2][face % 2];
  columns[MaterialRows::kInverseCapacity] = materials.inverse_capacity.value();
  columns[MaterialRows::kInside] = materials.inside;
  return columns;
}

// The rows of cells that have only their own material around them, by conductivity and then
// capacity.
std::vector<Row> uncut_rows(const Grid& grid, const MaterialIndex& index) {
  std::vector<Row> rows;
  for (const double capacity : index.capacity.values) {
    for (bool is_first = true; const double k : index.conductivity[0].values) {
      const bool is_inside = !std::exchange(is_first, false) || index.inside.is_constant();
      Row& row = rows.emplace_back();
      for (int face = 0; face < kBoxFaces; ++face)
        row[face] = grid.points[face / 2] > 1
                        ? k * (1 / (grid.spacing(face / 2) * grid.spacing(face / 2)))
                        : 0;
      row[MaterialRows::kInverseCapacity] = is_inside ? 1 / capacity : 1;
      row[MaterialRows::kInside] = is_inside ? 1 : 0;
    }
  }
  return rows;
}

}  // namespace

std::optional<MaterialRows> find_material_rows(const Mesh& mesh, const CellCoordinates& cells,
                                               const Model& given, const Model& averaged,
                                               const MaterialIndex& index) {
  const std::vector roots{given.shape(), given.conductivity[0].value.re, given.capacity.value.re,
                          given.contacts.empty() ? 0 : given.material};
  const auto is_fit = [](const Expr& formula) {
    return is_spatial(formula) && is_piecewise_constant(formula);
  };
  if (!given.is_isotropic || !std::ranges::all_of(roots, is_fit)) return std::nullopt;
  const CellBoxes boxes(cells.grid(), cells.periodic());
  SpatialFormula jumps(roots, boxes);
  // A face's aperture depends on the next cell's volume fraction, and that on the cell after it.
  const auto is_near = [&](SpatialFormula& formula, const Block& block) {
    const Block around = widened(block, formula.axes(), given.solid ? 2 : 1);
    return boxes.meets_seam(around, formula.axes()) || formula.jumps_in(boxes.box_of(around));
  };
  const formula::PointValues columns(columns_of(mesh, cells, averaged));

  std::vector<Row> rows = uncut_rows(cells.grid(), index);
  std::unordered_map<Row, std::size_t, HashOfRow> numbers;
  for (std::size_t number = 0; number < rows.size(); ++number)
    numbers.emplace(rows[number], number);
  std::mutex of_rows;
  constexpr double kUncut = -1;
  const auto fill = [&](const Block& tile, TiledValues::Quantities& values) {
    SpatialFormula own_jumps = jumps;
    formula::PointValues own_columns = columns;
    std::ranges::fill(values[0], kUncut);
    std::vector<std::pair<Index, Row>> found;
    const auto add_row = [&](SpatialFormula& /*jumps*/, const Index3& cell) {
      own_columns([&](const Expr& leaf) { return static_cast<double>(cell[leaf.leaf().id]); });
      Row& row = found.emplace_back(place_in(tile, cell), Row{}).second;
      // The conductance of a wall is never used, and may be anything.
      for (std::size_t column = 0; column < row.size(); ++column)
        row[column] = std::isnan(own_columns[column]) ? 0 : own_columns[column];
    };
    for_each_cell(own_jumps, boxes, tile, jumps.axes(), is_near, add_row);
    const std::scoped_lock lock(of_rows);
    for (const auto& [place, row] : found) {
      const auto [known, is_new] = numbers.try_emplace(row, rows.size());
      if (is_new) rows.push_back(row);
      values[0][place] = static_cast<double>(known->second);
    }
  };
  const Expr cut = cells.at_centre(TiledValues{
      jumps.axes(), {kUncut}, [&](const Block& block) { return is_near(jumps, block); }, fill}
                                       .formulas(boxes, mesh.block())
                                       .front());
  const Expr uncut =
      index.conductivity[0].place +
      static_cast<double>(index.conductivity[0].values.size()) * index.capacity.place;
  if (rows.size() > std::size_t{1} << point_math::kCodeBits) return std::nullopt;
  MaterialRows result{select(less(cut, 0), uncut, cut)};
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      result.columns[column].push_back(row[column]);
  }
  return result;
}

}  // namespace quench::heat
