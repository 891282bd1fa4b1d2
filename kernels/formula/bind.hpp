// Turns parsed text into a formula by looking up its names.
#pragma once

#include <cstdint>
#include <functional>

#include "kernels/formula/functions.hpp"
#include "kernels/formula/parser.hpp"

namespace quench::formula {

// Gives the value of a name, or throws a FormulaError at the term's position.
using Lookup = std::function<Value(const Term& name)>;

// Gives a function that is not built in, or that replaces one; or null.
using FindFunction = std::function<const Function*(const std::string& name)>;

constexpr std::size_t kMaxOperations = 100'000;

// Counts the operations of formulas, and those that they share once.
class SizeLimit {
 public:
  SizeLimit();
  SizeLimit(const SizeLimit&) = delete;
  SizeLimit& operator=(const SizeLimit&) = delete;

  // Throws a FormulaError at `position` once there are too many.
  void admit(const Value& value, std::size_t position);

 private:
  std::size_t operations_ = 0;
  Rewriter counter_;
};

// `stream` sets this formula's random draws apart from those of every other.
Value bind_names(const Syntax& syntax, const Lookup& lookup, std::uint64_t stream,
                 const FindFunction& find_own = {}, SizeLimit* limit = nullptr);

}  // namespace quench::formula
