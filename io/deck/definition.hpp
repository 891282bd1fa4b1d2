// A formula, a table or an array as a deck defines it: parsed, but with its names not yet bound.
#pragma once

#include <vector>

#include "io/deck/entry.hpp"
#include "kernels/formula/bind.hpp"

namespace quench::io {

struct Definition {
  enum class Kind : std::uint8_t { kFormula, kTable, kArray, kScanned };

  Entry entry;
  formula::Syntax syntax{};  // for a table or an array, the terms of all its numbers
  Kind kind = Kind::kFormula;
  std::vector<Definition> cells{};    // the cells of a table in the deck, row by row
  Value value = Expr::coordinate(0);  // an array's is a placeholder until the file is read
};

// Parses a number, or a formula in quotes.
Definition parse_formula(const Entry& entry);
// Parses the value of a parameter, which may also be a table or name a file.
Definition parse_parameter(const Entry& parameter);

// Fails on the entry, and points at the error's place in its formula.
[[noreturn]] void fail_at(const Entry& entry, const formula::FormulaError& error);

}  // namespace quench::io
