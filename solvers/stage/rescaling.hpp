// Moves powers of two within a formula, so that single precision can evaluate it although its
// values lie far from 1, as those of g n^2 do in SI units. A power of two changes no digit.
//
// Each node gets an estimate of its size, from those of the constants, the grid and the clock. The
// fields count as 1. Nodes that are within range stay as they are, and so do the shapes by which
// bounds recognise tables and arrays.
#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "solvers/stage/stage.hpp"

namespace quench {

// The value mantissa 2^exponent.
struct Rescaled {
  Expr mantissa;
  int exponent = 0;
  // The binary logarithm of a typical value, or -infinity if every value is 0 or not finite.
  double size = 0;

  [[nodiscard]] double size_of_mantissa() const { return size - exponent; }
};

// The geometric mean of the cells' sides and the box's.
double typical_length(const Grid& grid);

class Rescaler {
 public:
  explicit Rescaler(const Stage& stage) : stage_(&stage) {}

  // Goes on to the formulas of another stage, which share the rescaled copies of tables.
  void move_to(const Stage& stage);

  // An operator's mantissa is an operator too, and its argument is about 1.
  Rescaled operator()(const Expr& formula);
  // The mantissa that goes with another exponent.
  Expr mantissa_for(const Rescaled& value, int exponent);

 private:
  // Results hold their originals, so that no identity is reused.
  template <class Result>
  struct Remembered {
    Expr original;
    Result result;
  };
  struct Table {
    std::shared_ptr<const formula::LookupTable> original;
    std::shared_ptr<const formula::LookupTable> rescaled;
    int exponent;
    bool has_rows;                // whether it is a piecewise linear function
    std::array<double, 3> sizes;  // by column if it has rows, and otherwise all the same
  };
  using Arguments = std::array<Rescaled, 3>;

  void add_table(const std::shared_ptr<const formula::LookupTable>& table, bool has_rows);
  Rescaled with_exponent(const Rescaled& value, int exponent);
  Rescaled near_one(const Rescaled& value);

  Rescaled of_node(const Expr& node, const Arguments& of);
  Rescaled of_leaf(const Expr& leaf);
  Rescaled of_lookup(const Expr& node, const Arguments& of);
  Rescaled of_operator(const Expr& node, const Arguments& of);
  Rescaled of_product(Op op, Rescaled a, Rescaled b);
  Rescaled of_like_terms(Op op, const Rescaled& a, const Rescaled& b);
  Rescaled of_fma(const Arguments& of);
  Rescaled of_fixed_power(Rescaled base, double power);
  Rescaled of_power(const Expr& node, const Arguments& of);
  Expr logarithm(Op op, const Rescaled& value);

  const Stage* stage_;
  std::unordered_map<const void*, Remembered<Rescaled>> done_;
  std::map<std::pair<const void*, int>, Remembered<Expr>> shifted_;
  std::map<const formula::LookupTable*, Table> tables_;
};

}  // namespace quench
