// Turns parsed text into a formula by looking up its names.
#pragma once

#include <cstdint>
#include <functional>

#include "kernels/formula/parser.hpp"
#include "kernels/formula/value.hpp"

namespace quench::formula {

// Gives the value of a name, or throws a FormulaError at the term's position.
using Lookup = std::function<Value(const Term& name)>;

// `stream` sets this formula's random draws apart from those of every other.
Value bind_names(const Syntax& syntax, const Lookup& lookup, std::uint64_t stream);

}  // namespace quench::formula
