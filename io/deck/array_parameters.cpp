#include "io/deck/array_parameters.hpp"

#include <fmt/format.h>

#include "io/deck/low_pass.hpp"
#include "kernels/formula/parser.hpp"
#include "solvers/mesh/chunks.hpp"

namespace quench::io {

using formula::LookupTable;

namespace {

constexpr Index kMaxValues = Index{1} << 30;
constexpr Index kValuesPerRead = Index{1} << 22;

Expr at_nearest_cell(LookupTable table, const Grid& grid) {
  table.is_cellwise = true;
  std::array<Expr, kAxes> cell;
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    if (grid.points[axis] == 1) continue;
    const Expr cells_from_face =
        (Expr::coordinate(axis) - grid.lower[axis]) * (1 / grid.spacing(axis));
    cell[axis] = clamp(Expr::apply(Op::kFloor, cells_from_face), 0,
                       static_cast<double>(grid.points[axis] - 1));
  }
  return Expr::lookup(std::make_shared<LookupTable>(std::move(table)), cell[0], cell[1], cell[2]);
}

}  // namespace

Value ArrayParameters::read(const Entry& entry) {
  if (const auto known = files_.find(entry.key()); known != files_.end()) return known->second;
  StoredArray stored{folder_ / entry.require("file").text(),
                     entry.get("dataset", entry.name()).text(), entry.origin(), grid_, periodic_};
  stored_[entry.key()] = stored;
  const ArrayForm form = find_array(stored).value_or(ArrayForm{});
  Grid& spanned = stored.grid;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(form.axes & axis_bit(axis))) spanned.points[axis] = 1;
  }
  const ArrayFile file = open_array_file(stored, Extension::kClamp);
  if (spanned.whole().points() > kMaxValues) {
    entry.fail(
        fmt::format("an array may cover at most 2^30 points, not {}", spanned.describe_shape()));
  }

  std::vector<LookupTable> parts(form.complex ? 2 : 1, {spanned.points, {}, !form.has_labels});
  for (LookupTable& part : parts) part.values.reserve(spanned.whole().points());
  const ArrayFile::Reader read = file.open();
  for (const Block& piece : chunks_of(spanned.whole(), kValuesPerRead)) {
    std::vector<std::complex<double>> values(piece.points());
    read(piece, values.data());
    for (const std::complex<double>& value : values) {
      parts[0].values.push_back(value.real());
      if (form.complex) parts[1].values.push_back(value.imag());
    }
  }
  bytes_ += ArrayType{form.complex}.bytes(spanned.points);
  const Expr re = at_nearest_cell(std::move(parts[0]), spanned);
  return files_[entry.key()] =
             form.complex ? Value(re, at_nearest_cell(std::move(parts[1]), spanned)) : re;
}

Expr ArrayParameters::smooth_noise(const formula::Call& call) {
  const double k_max = call[0].re.constant();
  const auto [known, is_new] = noises_.try_emplace({call.key, k_max});
  if (!is_new) return known->second;
  if (grid_.whole().points() > kMaxValues) {
    throw formula::FormulaError(
        fmt::format("noise(k_max) may cover at most 2^30 points, not {}", grid_.describe_shape()),
        call.position);
  }
  const Expr white = formula::functions().at("noise").build({{}, call.key}).re;
  auto table = std::make_shared<LookupTable>(low_pass_filtered(
      white, grid_.points, {grid_.length(0), grid_.length(1), grid_.length(2)}, k_max));
  table->samples_field = true;
  bytes_ += ArrayType{false}.bytes(grid_.points);
  return known->second =
             Expr::lookup(std::move(table), Expr::index(0), Expr::index(1), Expr::index(2));
}

}  // namespace quench::io
