#include "solvers/stage/time_signals.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "kernels/formula/calculus.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench {
namespace {

// Further signals are added up, so that the work stays in proportion to the formulas' size.
constexpr std::size_t kMostSignals = 32;

struct Dependence {
  bool time = false;
  bool place = false;
  bool unknown = false;  // fields, operators, and scalars other than the clock
  bool moves = false;    // it holds more than a polynomial of both time and position

  [[nodiscard]] bool is_time_alone() const { return time && !place && !unknown; }
};

bool is_sum(Op op) { return op == Op::kAdd || op == Op::kSubtract || op == Op::kNegate; }

class SignalFinder {
 public:
  explicit SignalFinder(std::span<const Expr> formulas) {
    std::vector<Expr> roots(formulas.size());
    std::ranges::transform(formulas, roots.begin(), formula::merger());
    const std::vector<Expr> nodes = formula::post_order(roots);
    for (const Expr& node : nodes) dependences_.emplace(node.identity(), dependence_of(node));

    for (const Expr& root : roots) offer(root, true);
    for (const Expr& node : std::views::reverse(nodes)) {
      if (of(node).is_time_alone()) continue;
      const bool is_exposed = exposed_.contains(node.identity());
      const bool is_watched = is_exposed && is_moving_feature(node);
      if (is_watched) add(node);
      // A phase such as u - w t turns at much the same rate for any value of the field.
      if (of(node).time && of(node).unknown && (node.op() == Op::kSin || node.op() == Op::kCos))
        add(fix_unknowns_(node));
      for (const Expr& argument : node.arguments()) offer(argument, is_exposed && !is_watched);
    }
  }

  [[nodiscard]] const std::vector<Expr>& found() const { return found_; }

 private:
  [[nodiscard]] const Dependence& of(const Expr& node) const {
    return dependences_.at(node.identity());
  }

  [[nodiscard]] Dependence dependence_of(const Expr& node) const {
    const Op op = node.op();
    Dependence own{is_clock(node), op == Op::kCoordinate || op == Op::kIndex};
    own.unknown = is_operator(op) ||
                  (node.arguments().empty() && !node.is_constant() && !own.time && !own.place);
    for (const Expr& argument : node.arguments()) {
      own.time |= of(argument).time;
      own.place |= of(argument).place;
      own.unknown |= of(argument).unknown;
      own.moves |= of(argument).moves;
    }
    own.moves |= own.time && own.place && !is_sum(op) && !is_product(node);
    return own;
  }

  [[nodiscard]] bool is_product(const Expr& node) const {
    if (node.op() != Op::kDivide) return node.op() == Op::kMultiply;
    const Dependence& divisor = of(node.arguments()[1]);
    return !divisor.time || !divisor.place;
  }

  // Sums, and factors that do not move, are taken off, because they would hide the feature.
  [[nodiscard]] bool is_moving_feature(const Expr& node) const {
    if (!of(node).moves || of(node).unknown || is_sum(node.op())) return false;
    const auto moves = [&](const Expr& factor) { return of(factor).moves; };
    return !is_product(node) || std::ranges::all_of(node.arguments(), moves);
  }

  // Takes an argument of a node that does not depend on time alone.
  void offer(const Expr& node, bool is_exposed) {
    if (is_exposed) exposed_.insert(node.identity());
    if (!of(node).is_time_alone() || !offered_.insert(node.identity()).second) return;
    // A term may be small beside the others, and two lone switches may add up to a pulse. So both
    // the terms and their sum are watched.
    const std::vector<Expr> terms = terms_of(node);
    if (terms.size() > 1) add(node);
    for (const Expr& term : terms) add(term);
  }

  [[nodiscard]] std::vector<Expr> terms_of(const Expr& sum) const {
    constexpr int kMostVisits = 64;
    std::vector<Expr> terms;
    std::vector<Expr> pending{sum};
    for (int visits = 0; !pending.empty(); ++visits) {
      const Expr node = pending.back();
      pending.pop_back();
      if (!of(node).time) continue;
      const std::span<const Expr> arguments = node.arguments();
      const bool is_scaled =
          (node.op() == Op::kMultiply && arguments[0].is_constant()) ||
          ((node.op() == Op::kMultiply || node.op() == Op::kDivide) && arguments[1].is_constant());
      if (visits < kMostVisits && (is_sum(node.op()) || is_scaled)) {
        pending.insert(pending.end(), arguments.begin(), arguments.end());
      } else {
        terms.push_back(node);
      }
    }
    return terms;
  }

  void add(const Expr& signal) {
    if (is_clock(signal) || !signal.uses().scalars || !added_.insert(signal.identity()).second)
      return;
    found_.push_back(signal);
  }

  std::unordered_map<const void*, Dependence> dependences_;
  std::unordered_set<const void*> exposed_;  // the nodes that no moving feature holds
  std::unordered_set<const void*> offered_;
  std::unordered_set<const void*> added_;
  std::vector<Expr> found_;
  Rewriter fix_unknowns_{[this](const Expr& node) -> std::optional<Expr> {
    if (!of(node).unknown) return node;
    if (node.arguments().empty() || is_operator(node.op())) return 1;
    return std::nullopt;
  }};
};

// The signals of formulas that scan nothing.
std::vector<Expr> signals_in(std::span<const Expr> formulas) {
  const SignalFinder finder(formulas);
  std::vector<Expr> signals;
  std::array<Expr, 2> rests;  // of the signals without and with a position
  for (std::size_t i = 0; i < finder.found().size(); ++i) {
    const Expr& signal = finder.found()[i];
    if (i >= kMostSignals) {
      Expr& rest = rests[signal.uses().axes == 0 ? 0 : 1];
      rest = rest + std::sqrt(static_cast<double>(i)) * signal;  // unequal, so that none cancel
    } else if (!formula::is_affine(signal, is_clock)) {
      signals.push_back(signal);
    }
  }
  for (const Expr& rest : rests) {
    if (!rest.is_constant()) signals.push_back(rest);
  }
  return signals;
}

}  // namespace

bool is_clock(const Expr& node) { return kTime.is(node) || kStageTime.is(node); }

std::vector<TimeSignal> time_signals(std::span<const Expr> formulas, const Stage& stage) {
  std::vector<TimeSignal> signals;
  Rewriter merge = formula::merger();
  std::unordered_set<const void*> known;
  const Variants variants(with_scalars(formulas));
  for (const Index member : variants.first_members()) {
    for (const Expr& signal : signals_in(as_in_member(formulas, member))) {
      if (known.insert(merge(signal).identity()).second) signals.emplace_back(signal, stage);
    }
  }
  return signals;
}

}  // namespace quench
