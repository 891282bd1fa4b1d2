// Parts of formulas that do not change with time, worked out once where loading them is cheaper
// than evaluating them. Planning needs no memory, so `quench check` can count the bytes.
#pragma once

#include <array>
#include <vector>

#include "solvers/fields/domain.hpp"

namespace quench {

class CoefficientCache {
 public:
  CoefficientCache(const Grid& grid, const Decomposition& split, Precision precision);
  // Tables that leave every formula as it is, for work that must take no memory.
  static CoefficientCache none(const Grid& grid, const Decomposition& split, Precision precision);

  // `value` with its costly static parts replaced by loads.
  formula::Value cached(const formula::Value& value);
  formula::Expr cached(const formula::Expr& expr) { return cached(formula::Value(expr)).re; }
  // A load of the static `expr`, whatever it costs. One that is the same everywhere stays as it is.
  formula::Expr stored(const formula::Expr& expr, Precision precision);
  // A load of a real field that fill() sets to 0, for its owner to work out. It is not in the
  // budget.
  formula::Expr blank();
  // Lets cached() take that many more real fields.
  void allow_fields(Index count) { budget_ += count * split_.bytes({false, precision_}); }

  // For kernels in which a table along one axis takes registers from better uses.
  void cache_only_costly_lines() { cost_of_line_ = 25; }

  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] Index bytes() const { return bytes_; }
  // Appends their types to the fields' in an operation's description.
  void declare(std::vector<ArrayType>& arrays) const;

  // Allocates the tables and evaluates them, in double, in the halos too.
  void fill(Domain& domain);
  [[nodiscard]] std::vector<Layout> layouts() const;
  [[nodiscard]] const std::vector<View>& views(Layout layout) const {
    return views_[static_cast<int>(layout)];
  }

 private:
  struct Entry {
    formula::Value value;
    ArrayType type;
  };

  std::optional<formula::Value> try_to_add(const formula::Value& value);
  formula::Value add(const formula::Value& value, const ArrayType& type);
  [[nodiscard]] Index bytes_of(const ArrayType& type) const;

  int dimensions_;
  Decomposition split_;
  Precision precision_;
  bool stores_ = true;
  int cost_of_line_ = 5;  // a load from the nearest cache
  Index budget_;
  Index bytes_ = 0;
  std::vector<Entry> entries_;
  std::vector<Buffer> memory_;
  std::array<std::vector<View>, 2> views_;
};

}  // namespace quench
