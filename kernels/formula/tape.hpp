// Formulas flattened for evaluation on the host, one point at a time. Unlike a Program, a tape may
// hold coordinates, variables and operators, whose values the caller supplies.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/formula/expr.hpp"

namespace quench::formula {

struct Tape {
  enum class Kind : std::uint8_t {
    kConstant,
    kGiven,  // a leaf, or an operator, whose arguments are left out
    kOperation,
    kTableCall,    // a piecewise linear table of its one operand, without the search for the row
    kMultilinear,  // an array interpolated at its three operands
  };
  struct Entry {
    Expr node;
    Kind kind;
    Op op;
    int arguments;
    std::array<int, 3> operands;  // earlier entries; the last is repeated to fill the array
    const Leaf* leaf;             // the node's, or for a call the one that holds the table
    double period = 0;            // of a table call that repeats
  };

  // Parts that are spelt alike get one entry.
  explicit Tape(std::span<const Expr> roots);

  std::vector<Entry> entries;
  std::vector<int> results;  // the entry that gives each root
};

// The values of formulas at a point, in double precision.
class PointValues {
 public:
  explicit PointValues(std::span<const Expr> roots);
  explicit PointValues(const Expr& root) : PointValues({&root, 1}) {}

  // Evaluates every root, and returns the first. `given` has the value of each leaf and operator.
  double operator()(const std::function<double(const Expr& leaf)>& given);
  [[nodiscard]] double operator[](std::size_t root) const { return values_[tape_.results[root]]; }

  // The number of entries, which measures the cost of an evaluation.
  [[nodiscard]] Index size() const { return std::ssize(values_); }

 private:
  Tape tape_;
  std::vector<double> values_;
};

}  // namespace quench::formula
