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
  std::uint64_t key;         // for random draws: different at each occurrence
  std::size_t position = 0;  // in the text

  const Value& operator[](std::size_t i) const { return arguments[i]; }
};

struct Function {
  static constexpr int kAny = 1 << 30;

  int fewest_arguments;
  int most_arguments;
  int real_arguments;  // this many of the first must not be complex
  std::function<Value(const Call&)> build;
};

// By name; operators by their symbol.
const std::map<std::string, Function>& functions();

}  // namespace quench::formula
