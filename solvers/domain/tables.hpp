// Parts of formulas that do not change with time, worked out once where loading them is cheaper
// than evaluating them. Planning needs no memory, so `quench check` can count the bytes.
#pragma once

#include <array>
#include <vector>

#include "solvers/domain/domain.hpp"

namespace quench {

class Tables {
 public:
  Tables(const Grid& grid, const Decomposition& split, Precision precision);

  // `value` with its costly static parts replaced by loads.
  formula::Value tabulated(const formula::Value& value);
  formula::Expr tabulated(const formula::Expr& expr) { return tabulated(formula::Value(expr)).re; }

  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] Index bytes() const { return bytes_; }
  [[nodiscard]] std::vector<ArrayType> types() const;

  // Allocates the tables and evaluates them, in double.
  void fill(Domain& domain);
  [[nodiscard]] const std::vector<View>& views(Layout layout) const {
    return views_[static_cast<int>(layout)];
  }

 private:
  struct Table {
    formula::Value value;
    ArrayType type;
  };

  std::optional<formula::Value> try_to_add(const formula::Value& value);
  [[nodiscard]] std::vector<Layout> layouts() const;

  int dimensions_;
  Decomposition split_;
  Precision precision_;
  Index budget_;
  Index bytes_ = 0;
  std::vector<Table> tables_;
  std::vector<Buffer> memory_;
  std::array<std::vector<View>, 2> views_;
};

}  // namespace quench
