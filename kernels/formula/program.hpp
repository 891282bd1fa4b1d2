// Formulas flattened into a list of instructions, with equal work done once. Both back ends start
// from this form.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/formula/expr.hpp"

namespace quench::formula {

struct Instruction {
  static constexpr int kUnguarded = -1;

  Op op;
  Leaf leaf;
  Uses uses;
  std::array<int, 3> operands;  // earlier instructions; the last is repeated to fill the array
  int guard = kUnguarded;       // the value is needed only where that earlier instruction is not 0

  [[nodiscard]] std::span<const int> arguments() const {
    return std::span(operands).first(info(op).arguments);
  }
};

struct Program {
  explicit Program(std::span<const Expr> roots);

  // At each point, in multiplications.
  [[nodiscard]] int cost() const;

  std::vector<Instruction> instructions;
  std::vector<int> results;  // the instruction that gives each root
};

// Evaluates, in double, the instructions whose value is the same at every point.
class UniformValues {
 public:
  explicit UniformValues(const Program& program);

  void update(std::span<const double> scalars);
  [[nodiscard]] double operator[](int instruction) const { return values_[instruction]; }

 private:
  std::vector<double> values_;
  std::vector<std::pair<int, Instruction>> varying_;  // those that depend on the scalars
};

}  // namespace quench::formula
