#include "solvers/heat/steady/critical_points.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <set>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/piecewise_linear.hpp"
#include "kernels/formula/tape.hpp"

namespace quench::heat {

namespace {

using TableRow = std::array<double, 2>;

Expr with_node(const Expr& law, const Expr& node, const Expr& value) {
  return Rewriter([&](const Expr& other) {
    return other.identity() == node.identity() ? std::optional(value) : std::nullopt;
  })(law);
}

// The rows at which sign times the table has a local maximum.
std::vector<TableRow> crests_of(const formula::LookupTable& table, double sign) {
  const formula::TableRows rows(table, 0);
  std::vector<TableRow> crests;
  double last = Interval::all().lower;
  double x = rows.next_row(last);
  while (std::isfinite(x)) {
    const double next = rows.next_row(x);
    const double height = sign * rows.at(x);
    if (height > last && height >= sign * rows.at(next)) crests.push_back({x, rows.at(x)});
    last = height;
    x = next;
  }
  return crests;
}

// A sparse table: the entry (column, i, level) is of the highest among 2^level crests from i on.
std::shared_ptr<const formula::LookupTable> highest_in_runs(std::vector<TableRow> crests,
                                                            double sign) {
  const std::size_t count = crests.size();
  formula::LookupTable table{{2, std::ssize(crests), static_cast<Index>(std::bit_width(count))},
                             {}};
  for (std::size_t run = 1; run <= count; run *= 2) {
    for (const TableRow& row : crests) table.values.insert(table.values.end(), {row[0], row[1]});
    for (std::size_t i = 0; i + run < count; ++i) {
      if (sign * crests[i + run][1] > sign * crests[i][1]) crests[i] = crests[i + run];
    }
  }
  return std::make_shared<const formula::LookupTable>(std::move(table));
}

class CriticalPointSearch {
 public:
  CriticalPointSearch(const Expr& law, StepPath way) : law_(merge_(law)), way_(std::move(way)) {}

  std::vector<CriticalPoint> run() && {
    const formula::Tape tape({&law_, 1});
    for (const formula::Tape::Entry& entry : tape.entries) {
      if (!uses(entry.node, kTemperature)) continue;
      if (entry.kind == formula::Tape::Kind::kOperation) add_operation(entry.node);
      if (entry.kind != formula::Tape::Kind::kTableCall || entry.period > 0) continue;
      for (const double sign : {-1, 1})
        add_crests(entry.node, tape.entries[entry.operands[0]].node, *entry.leaf->table, sign);
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] Expr changes_sign(const Expr& level) const {
    return abs(less(way_.at(level, 0), 0) - less(way_.at(level, 1), 0));
  }

  // The share of the step at which a level is 0: by bisection, and then by the secant.
  [[nodiscard]] Expr root_of(const Expr& level) const {
    const int bisections = is_linear_in_temperature(level) ? 0 : 30;
    const Expr first = way_.at(level, 0);
    Expr lower = 0;
    for (int i = 1; i <= bisections; ++i) {
      const Expr middle = lower + std::ldexp(1, -i);
      lower = select(equal(less(way_.at(level, middle), 0), less(first, 0)), middle, lower);
    }
    const double width = std::ldexp(1, -bisections);
    const Expr below = way_.at(level, lower);
    return lower + width * below / (below - way_.at(level, lower + width));
  }

  void add_root(const Expr& level) {
    if (uses(level, kTemperature) && levels_.insert(merge_(level).identity()).second)
      found_.push_back({changes_sign(level), way_.at(law_, root_of(level))});
  }

  void add_turn(const Expr& level) {
    if (!is_linear_in_temperature(level)) add_root(sink_slope_of(level));
  }

  void add_root_and_turn(const Expr& level) {
    add_root(level);
    add_turn(level);
  }

  // A comparison makes a jump, so the law's values on both of its sides count.
  void add_comparison(const Expr& node) {
    const Expr level = node.arguments()[0] - node.arguments()[1];
    const Expr root = root_of(level);
    for (const int value : {0, 1})
      found_.push_back({changes_sign(level), way_.at(with_node(law_, node, value), root)});
    add_turn(level);
  }

  // The roots and extremes of a wave, over its next period.
  void add_quarters(const Expr& phase, double quarter) {
    const Expr first = way_.at(phase, 0) / quarter;
    const Expr rises = less(way_.at(phase, 0), way_.at(phase, 1));
    for (int i = 1; i <= 4; ++i) {
      const Expr next =
          select(rises, Expr::apply(Op::kFloor, first) + i, Expr::apply(Op::kCeil, first) - i);
      add_root(phase - quarter * next);
    }
  }

  void add_operation(const Expr& node) {
    const Expr& first = node.arguments().front();
    const Expr& last = node.arguments().back();
    switch (node.op()) {
      case Op::kLess:
      case Op::kLessEqual: add_comparison(node); break;
      case Op::kMin:
      case Op::kMax: add_root_and_turn(first - last); break;
      case Op::kDivide: add_turn(last); break;
      case Op::kMultiply:
        if (first.identity() == last.identity()) add_root_and_turn(first);
        break;
      case Op::kSin:
      case Op::kCos: add_quarters(first, std::numbers::pi / 2); break;
      case Op::kSinPi:
      case Op::kCosPi: add_quarters(first, 0.5); break;
      case Op::kAbs:
      case Op::kSign:
      case Op::kPower:
      case Op::kSqrt:
      case Op::kExp:
      case Op::kAtan:
      case Op::kSinh:
      case Op::kCosh:
      case Op::kTanh:
      case Op::kErf:
      case Op::kErfc: add_root_and_turn(first); break;
      default: break;
    }
  }

  // The highest crest that the step passes lies in one of two runs, which overlap.
  void add_crests(const Expr& call, const Expr& argument, const formula::LookupTable& table,
                  double sign) {
    const std::vector<TableRow> crests = crests_of(table, sign);
    if (crests.empty()) return;
    std::vector<TableRow> counts{{std::nextafter(crests.front()[0], Interval::all().lower), 0}};
    for (const TableRow& crest : crests)
      counts.push_back({crest[0], static_cast<double>(counts.size())});
    const formula::Table crests_up_to(counts, {.has_steps = true});
    const std::array ends{crests_up_to(way_.at(argument, 0)), crests_up_to(way_.at(argument, 1))};
    const Expr begin = min(ends[0], ends[1]);
    const Expr end = max(ends[0], ends[1]);
    Expr level = 0;
    Expr run = 1;
    for (std::size_t longer = 2; longer <= crests.size(); longer *= 2) {
      const Expr fits = less(static_cast<double>(longer - 1), end - begin);
      level = level + fits;
      run = run + fits * run;
    }
    const auto highest = highest_in_runs(crests, sign);
    for (const Expr& first : {begin, end - run}) {
      const Expr law = with_node(law_, call, Expr::lookup(highest, 1, first, level));
      const Expr place = Expr::lookup(highest, 0, first, level);
      found_.push_back({less(begin, end), way_.at(law, root_of(argument - place))});
    }
  }

  Rewriter merge_ = formula::merger();
  Expr law_;
  StepPath way_;
  std::set<const void*> levels_;
  std::vector<CriticalPoint> found_;
};

}  // namespace

std::vector<CriticalPoint> critical_points_of(const Expr& formula, const StepPath& way) {
  return CriticalPointSearch(formula, way).run();
}

bool is_linear_in_temperature(const Expr& law) {
  return is_affine(law, [](const Expr& leaf) {
    return leaf.op() == Op::kVariable && leaf.leaf().id == kTemperature;
  });
}

}  // namespace quench::heat
