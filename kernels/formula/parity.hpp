// How a formula behaves when some of its leaves change sign.
#pragma once

#include <functional>

#include "kernels/formula/expr.hpp"

namespace quench::formula {

enum class Parity : std::uint8_t { kEven, kOdd, kNeither };

// The parity that the form of `expr` proves. `of_leaf` gives that of each leaf and operator, apart
// from constants.
Parity parity_of(const Expr& expr, const std::function<Parity(const Expr&)>& of_leaf);

}  // namespace quench::formula
