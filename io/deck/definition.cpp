#include "io/deck/definition.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/deck/document.hpp"
#include "io/deck/parameter_files.hpp"

namespace quench::io {

using formula::FormulaError;
using formula::Term;

namespace {

Definition parse_table(const Entry& rows) {
  Definition table{.entry = rows, .kind = Definition::Kind::kTable};
  constexpr const char* kShape = "a table is a list of rows such as [[20, 53.3], [800, 27.3]]";
  for (const Entry& row : rows.items()) {
    if (row.items().size() != 2) row.fail(fmt::format("expected two numbers; {}", kShape));
    for (const Entry& cell : row.items()) {
      const formula::Syntax& syntax = table.cells.emplace_back(parse_formula(cell)).syntax;
      if (cell.node().is_string())
        table.syntax.insert(table.syntax.end(), syntax.begin(), syntax.end());
    }
  }
  if (table.cells.empty()) rows.fail(kShape);
  return table;
}

}  // namespace

void fail_at(const Entry& entry, const FormulaError& error) {
  entry.fail(fmt::format("{}\n{}", error.what(), point_at(entry.text(), error.position())));
}

Definition parse_formula(const Entry& entry) {
  const toml::node& node = entry.node();
  if (node.is_number()) {
    const double number = node.is_integer() ? static_cast<double>(node.as_integer()->get())
                                            : node.as_floating_point()->get();
    if (!std::isfinite(number)) entry.fail("the number is not finite");
    return {entry, {{Term::Kind::kNumber, 0, number}}};
  }
  if (!node.is_string()) entry.fail("expected a number, or a formula in quotes");
  try {
    return {entry, formula::parse(entry.text())};
  } catch (const FormulaError& error) {
    fail_at(entry, error);
  }
}

Definition parse_parameter(const Entry& parameter) {
  if (!parameter.node().is_table()) return parse_formula(parameter);
  const ParameterSource source = source_of(parameter);
  const bool is_inline = source == ParameterSource::kInlineTable;
  Definition own = is_inline ? parse_table(parameter.require("table")) : Definition{parameter};
  own.entry = parameter;
  own.kind = is_inline || source == ParameterSource::kCsv ? Definition::Kind::kTable
                                                          : Definition::Kind::kArray;
  for (const char* key : {"repeat", "scale"}) {
    if (const std::optional<Entry> number = parameter.find(key))
      std::ranges::copy(parse_formula(*number).syntax, std::back_inserter(own.syntax));
  }
  return own;
}

}  // namespace quench::io
