#include "solvers/operators/coefficient.hpp"

#include <algorithm>
#include <functional>

namespace quench {

Coefficient Coefficient::of(const Expr& number) {
  if (number.is_constant()) return number.constant();
  Coefficient own;
  own.values_.assign(number.member_values().begin(), number.member_values().end());
  return own;
}

Value Coefficient::value() const {
  std::vector<double> re;
  std::vector<double> im;
  for (const Complex& value : values_) {
    re.push_back(value.real());
    im.push_back(value.imag());
  }
  const Value both(Expr::of_members(std::move(re)), Expr::of_members(std::move(im)));
  return both.im.is(0) ? both.re : both;
}

bool Coefficient::is_ever_zero() const { return std::ranges::count(values_, Complex(0)) > 0; }

template <class Operation>
Coefficient Coefficient::combined(const Coefficient& a, const Coefficient& b, Operation operation) {
  Coefficient result;
  std::vector<Complex>& values = result.values_;
  values.resize(std::max(a.values_.size(), b.values_.size()));
  for (std::size_t member = 0; member < values.size(); ++member)
    values[member] = operation(a.of_member(member), b.of_member(member));
  if (std::ranges::count(values, values.front()) == std::ssize(values)) values.resize(1);
  return result;
}

Coefficient operator+(const Coefficient& a, const Coefficient& b) {
  return Coefficient::combined(a, b, std::plus{});
}
Coefficient operator*(const Coefficient& a, const Coefficient& b) {
  return Coefficient::combined(a, b, std::multiplies{});
}
Coefficient operator/(const Coefficient& a, const Coefficient& b) {
  return Coefficient::combined(a, b, std::divides{});
}

}  // namespace quench
