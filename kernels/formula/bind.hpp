// Turns parsed text into a formula by looking up its names.
#pragma once

#include <cstdint>
#include <functional>

#include "kernels/formula/functions.hpp"
#include "kernels/formula/parser.hpp"

namespace quench::formula {

// Gives the value of a name, or throws a FormulaError at the term's position.
using Lookup = std::function<Value(const Term& name)>;

// Gives a function that is not built in or that replaces a built-in one, or null if there is none.
using FindFunction = std::function<const Function*(const std::string& name)>;

constexpr std::size_t kMaxOperations = 100'000;

// Limits the number of operations in a deck's formulas. An operation that they share counts once.
class SizeLimit {
 public:
  SizeLimit();
  SizeLimit(const SizeLimit&) = delete;
  SizeLimit& operator=(const SizeLimit&) = delete;

  // Counts the operations of `value`, and throws a FormulaError at `position` once there are too
  // many.
  void admit(const Value& value, std::size_t position);

 private:
  std::size_t operations_ = 0;
  Rewriter counter_;
};

// Builds the formula. `stream` sets its random draws apart from those of every other formula.
Value bind_names(const Syntax& syntax, const Lookup& lookup, const Key& stream,
                 const FindFunction& find_own = {}, SizeLimit* limit = nullptr);

}  // namespace quench::formula
