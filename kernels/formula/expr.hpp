// Real-valued formulas as immutable graphs. Copies share their nodes, and constants are folded as
// a formula is built. Nothing here recurses, so a formula may be as deep as it is long.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "kernels/base/block.hpp"
#include "kernels/formula/members.hpp"
#include "kernels/formula/op.hpp"

namespace quench::formula {

// What a formula's value depends on.
struct Uses {
  AxisSet axes = 0;
  bool scalars = false;
  bool data = false;         // arrays, the carried value, variables, white noise or operators
  int operators = 0;         // how deep they nest
  bool may_be_nan = false;   // even where the fields are finite, as sqrt(x) and 1/x - 1/x may
  bool wavenumbers = false;  // outside the symbol of a multiplier
  bool white_noise = false;
  bool integrals = false;  // or means
  bool members = false;    // the member's number, or a key for each member

  // Whether the value is the same at every point of one member.
  [[nodiscard]] bool uniform_in_space() const { return axes == 0 && !data; }
  // Whether the value is the same at every point of every member.
  [[nodiscard]] bool uniform() const { return uniform_in_space() && !members; }
};

class Expr {
 public:
  Expr(double constant = 0);  // NOLINT(google-explicit-constructor): numbers are formulas

  static Expr scalar(int slot);
  static Expr index(int axis);
  // 1 where the index along `axis` is `index`. Back ends run simpler code where all edges are 0.
  static Expr edge(int axis, Index index);
  static Expr member();
  // Each member's own value, or a constant if all are equal. Arithmetic on such values and
  // constants is folded into one such value.
  static Expr of_members(std::vector<double> values);
  static Expr draw(const Key& key);
  // A random draw that is keyed on whole numbers other than the point's indices.
  static Expr draw(const Key& key, const std::array<Expr, kAxes>& counters);
  // An index outside the table gives one of its entries.
  static Expr lookup(std::shared_ptr<const LookupTable> table, const Expr& i, const Expr& j = {},
                     const Expr& k = {});
  // The table's size is a power of two, and its index lies in `code` from `first_bit` up. The code
  // has at most point_math::kCodeBits.
  static Expr decode(std::shared_ptr<const LookupTable> table, const Expr& code, int first_bit);
  static Expr load(int slot, int part, AxisSet axes, const Offset& offset = {});
  // A load, a scalar or a parameter, as `leaf` describes it.
  static Expr argument(Op op, const Leaf& leaf);
  static Expr temporary(int number, const Offset& offset = {});
  static Expr carried(int which, int part);
  static Expr coordinate(int axis);
  static Expr variable(int id);
  static Expr wavenumber(int axis);
  static Expr white_noise(const Key& key);
  static Expr apply(Op op, const Expr& a, const Expr& b = {}, const Expr& c = {});
  static Expr apply_operator(Op op, AxisSet axes, const Expr& a, const Expr& b = {},
                             const Expr& c = {});

  [[nodiscard]] Op op() const;
  [[nodiscard]] const Leaf& leaf() const;
  [[nodiscard]] Uses uses() const;
  [[nodiscard]] std::span<const Expr> arguments() const;

  [[nodiscard]] bool is_constant() const { return op() == Op::kConstant; }
  [[nodiscard]] bool is(double value) const { return is_constant() && constant() == value; }
  [[nodiscard]] double constant() const { return leaf().constant; }
  // The values that of_members() was given, or none for any other formula.
  [[nodiscard]] std::span<const double> member_values() const;

  // Two formulas have the same identity only if one is a copy of the other.
  [[nodiscard]] const void* identity() const { return node_.get(); }

 private:
  friend class Rewriter;
  struct Node;
  static Expr apply(Op op, const Leaf& leaf, const Expr& a, const Expr& b, const Expr& c);
  Expr(Op op, Leaf leaf, Uses uses, std::vector<Expr> arguments = {});

  std::shared_ptr<Node> node_;
};

Expr operator-(const Expr& a);
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr square(const Expr& a);
Expr less(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);
// select() for a condition that seldom holds: back ends work `rare` out only where it does.
Expr where(const Expr& condition, const Expr& rare, const Expr& usual);
Expr fma(const Expr& a, const Expr& b, const Expr& c);  // a b + c, rounded once
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr non_finite(const Expr& a);  // 1 or 0
Expr clamp(const Expr& a, const Expr& least, const Expr& most);

// Each node below `roots` once, arguments before the nodes that use them.
std::vector<Expr> post_order(std::span<const Expr> roots);

// Rebuilds formulas with some nodes replaced. What they share stays shared, across calls too.
class Rewriter {
 public:
  // Sees each node before its arguments. A replacement is taken as it is.
  using Rule = std::function<std::optional<Expr>(const Expr&)>;

  // Sees each node that the rule has left, once it has its new arguments.
  using Finish = std::function<Expr(const Expr&)>;

  explicit Rewriter(Rule rule, Finish finish = {})
      : rule_(std::move(rule)), finish_(std::move(finish)) {}
  Expr operator()(const Expr& root);

 private:
  struct Rewritten {
    Expr original;  // held so that its identity is not reused
    Expr result;
  };
  [[nodiscard]] Expr rebuilt(const Expr& node) const;

  Rule rule_;
  Finish finish_;
  std::unordered_map<const void*, Rewritten> done_;
};

// Makes formulas that are spelt alike one formula.
Rewriter merger();

// Turns an ensemble's formulas into the plain ones of one member.
Rewriter of_member(Index member);

}  // namespace quench::formula

namespace quench {
// Every layer writes formulas, so their types need no prefix.
using formula::Expr;
using formula::Op;
using formula::Rewriter;
}  // namespace quench
