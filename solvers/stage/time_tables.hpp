// The tables that a formula calls with an argument that rises steadily with time. The times of
// their rows are known without a search.
#pragma once

#include <memory>
#include <vector>

#include "kernels/formula/expr.hpp"

namespace quench {

// Times count from the start of the stage.
class TimeTables {
 public:
  // `start` is the time t at which the stage begins.
  TimeTables(const Expr& formula, double start);

  // The first time after `elapsed` at which a row or a period begins, or else infinity.
  [[nodiscard]] double next_row(double elapsed) const;
  // Whether the formula is a linear function of these tables and of time, and of nothing else.
  [[nodiscard]] bool is_linear_between_rows() const { return is_linear_; }

 private:
  // A table of offset + rate * elapsed.
  struct Call {
    std::shared_ptr<const formula::LookupTable> table;
    double period;
    double offset;
    double rate;
  };

  std::vector<Call> calls_;
  bool is_linear_ = false;
};

}  // namespace quench
