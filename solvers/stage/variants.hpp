// The forms that formulas take in the members of a batch. Members whose scanned values agree in
// those formulas share a variant, so the host analyses each form once. Random draws at each point
// make no variant of their own.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kernels/formula/expr.hpp"

namespace quench {

class Variants {
 public:
  explicit Variants(std::span<const Expr> formulas);

  // The first member of each variant. Formulas that scan nothing have one variant.
  [[nodiscard]] const std::vector<Index>& first_members() const { return first_members_; }
  [[nodiscard]] std::size_t of(Index member) const {
    return of_members_.empty() ? 0 : of_members_[member];
  }

 private:
  std::vector<Index> first_members_{0};
  std::vector<std::size_t> of_members_;
};

// Whether a formula is a constant in each member.
inline bool is_number(const Expr& expr) {
  return expr.is_constant() || !expr.member_values().empty();
}

// One member's value of such a formula.
inline double number_in(const Expr& number, Index member) {
  return number.is_constant() ? number.constant() : number.member_values()[member];
}

// Whether a formula holds a parameter whose value differs within the batch.
bool is_scanned(const Expr& formula);

// Whether a test gives for each member's own formulas what it gives for the batch's.
bool is_alike_in_all(std::span<const Expr> formulas,
                     const std::function<bool(std::span<const Expr>)>& test);

// Whether a scan makes all the formulas 0 for only some members.
bool vanishes_for_some(std::span<const Expr> formulas);

// The formulas as that member's own run has them.
std::vector<Expr> as_in_member(std::span<const Expr> formulas, Index member);

}  // namespace quench
