// The operators and functions of the formula language.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "kernels/formula/value.hpp"

namespace quench::formula {

struct Call {
  std::span<const Value> arguments;
  Key key;                   // seeds random draws; different at each occurrence
  std::size_t position = 0;  // the call's place in the text

  const Value& operator[](std::size_t i) const { return arguments[i]; }
};

struct Function {
  static constexpr int kAny = 1 << 30;

  int fewest_arguments;
  int most_arguments;
  int real_arguments;  // how many of the first arguments must not be complex
  std::function<Value(const Call&)> build;
};

// The built-in functions by name, and the operators by their symbol.
const std::map<std::string, Function>& functions();

class Table;
// The function that calls a table, and passes NaN on.
Function function_of(const Table& table);

// The function that is linear between the rows (x, y) and constant beyond them. x must rise.
Function piecewise_linear(const std::vector<std::array<double, 2>>& rows);

}  // namespace quench::formula
