#include "kernels/formula/bounds.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "kernels/formula/functions.hpp"
#include "kernels/formula/logic.hpp"

namespace quench::formula {
namespace {

using PlaneBox = std::array<Interval, 2>;

Enclosure over(Bounds& bounds, const PlaneBox& box) {
  return bounds([&](const Expr& leaf) { return box.at(leaf.leaf().id); });
}

Enclosure over(const Expr& formula, Interval x) {
  Bounds bounds(formula);
  return over(bounds, {x, x});
}

// By constant folding, which shares no code with a Tape.
double folded_at(const Expr& formula, std::array<double, 2> point) {
  return Rewriter([&](const Expr& node) {
           return node.op() == Op::kCoordinate ? std::optional<Expr>(point.at(node.leaf().id))
                                               : std::nullopt;
         })(formula)
      .constant();
}

Expr zigzag(int rows, const Expr& at) {
  std::vector<std::array<double, 2>> table(rows);
  for (int row = 0; row < rows; ++row) table[row] = {0.25 * row - 2, 1.0 * (row * row % 7)};
  const Value argument = at;
  return piecewise_linear(table).build({{&argument, 1}, 0}).re;
}

Expr random_graph(std::mt19937& random, int operations) {
  const auto array =
      std::make_shared<const LookupTable>(LookupTable{{4, 2, 1}, {3, -1, 0.5, 2, 0, 0, -4, 1}});
  std::vector<Expr> nodes{Expr::coordinate(0), Expr::coordinate(1), 2, -3, 0.3};
  const auto any = [&] { return nodes[random() % nodes.size()]; };
  for (int i = 0; i < operations; ++i) {
    const auto op = static_cast<Op>(random() % static_cast<unsigned>(Op::kIndex));
    const std::array a{i == 0 ? nodes[0] : nodes.back(), any(), any()};
    const std::size_t first = random() % 2;
    if (op == Op::kBesselJ || op == Op::kBesselY || op == Op::kBesselI) {
      nodes.push_back(Expr::apply(op, a[0], static_cast<double>(random() % 4)));
    } else if (op < Op::kDraw) {
      nodes.push_back(Expr::apply(op, a[first], a[1 - first], a[2]));
    } else if (op == Op::kDraw) {
      nodes.push_back(Expr::draw(1, {less(a[0], 1), 0, 0}));
    } else if (op == Op::kLookup) {
      nodes.push_back(Expr::lookup(array, Expr::apply(Op::kFloor, a[0]), less(a[1], 0)));
    } else if (op == Op::kDecode) {
      nodes.push_back(Expr::decode(array, 4 * less(a[0], 0) + less(a[1], 1), 0));
    } else {
      nodes.push_back(zigzag(op == Op::kConstant ? 4 : 19, a[0]));
    }
  }
  return nodes.back();
}

TEST(Bounds, HoldEveryPointValueOfRandomFormulas) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> unit;
  for (int trial = 0; trial < 20'000; ++trial) {
    const Expr formula = random_graph(random, 1 + trial % 6);
    Bounds bounds(formula);
    PointValues values(formula);
    PlaneBox box{};
    for (Interval& side : box) {
      // Whole ends put zeros, poles and switches on the box's faces.
      side.lower = random() % 3 == 0 ? std::floor(6 * unit(random) - 3) : 6 * unit(random) - 3;
      side.upper = side.lower + std::ldexp(1, 2 - static_cast<int>(random() % 8));
    }
    const Enclosure found = over(bounds, box);
    for (int sample = 0; sample < 12; ++sample) {
      std::array<double, 2> point{};
      for (int axis = 0; axis < 2; ++axis) {
        const double share = sample < 4 ? sample >> axis & 1 : unit(random);
        point[axis] = std::lerp(box[axis].lower, box[axis].upper, share);
      }
      const double value = values([&](const Expr& leaf) { return point.at(leaf.leaf().id); });
      const double slack = std::isfinite(value) ? 1e-12 * (1 + std::fabs(value)) : 0;
      ASSERT_TRUE(std::isnan(value)
                      ? found.may_be_nan
                      : found.range.lower <= value + slack && value - slack <= found.range.upper)
          << "trial " << trial << ", " << info(formula.op()).name << ": " << value
          << " lies outside " << found.range.lower << ", " << found.range.upper;
    }
  }
}

TEST(Bounds, ShrinkWithTheBox) {
  std::mt19937 random(2);
  std::uniform_real_distribution<double> place(-3, 3);
  int regular = 0;
  int tight = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Expr formula = random_graph(random, 1 + trial % 5);
    const double x = place(random);
    const double y = place(random);
    const double value = folded_at(formula, {x, y});
    if (!std::isfinite(value)) continue;
    Bounds bounds(formula);
    const double slack = 1e-6 * (1 + std::fabs(value));
    Interval range = Interval::all();
    for (const double radius : {1.0, 1e-2, 1e-6, 1e-12}) {
      const Interval outer = range;
      range = over(bounds, {{{x - radius, x + radius}, {y - radius, y + radius}}}).range;
      ASSERT_LE(range.width(), outer.width() + slack) << trial;
    }
    ++regular;
    tight += range.lower >= value - slack && range.upper <= value + slack ? 1 : 0;
  }
  // The rest lie on a switch everywhere, as x < x and mod(x, x) do.
  EXPECT_GT(tight, 0.96 * regular);
}

TEST(Bounds, OfBesselFunctionsHoldAtHighOrdersAndFarOut) {
  std::mt19937 random(3);
  std::uniform_real_distribution<double> unit;
  for (int trial = 0; trial < 3000; ++trial) {
    const Op op = std::array{Op::kBesselJ, Op::kBesselY, Op::kBesselI}[trial % 3];
    const Expr formula =
        Expr::apply(op, Expr::coordinate(0), std::floor(100 * std::pow(unit(random), 4)));
    const double lower = 150 * std::pow(unit(random), 3) - 5;
    const Interval box{lower, lower + 20 * std::pow(unit(random), 3)};
    const Enclosure found = over(formula, box);
    for (int sample = 0; sample < 10; ++sample) {
      const double value = folded_at(formula, {std::lerp(box.lower, box.upper, unit(random)), 0});
      const double slack = std::isfinite(value) ? 1e-12 * std::fabs(value) : 0;
      ASSERT_TRUE(std::isnan(value)
                      ? found.may_be_nan
                      : found.range.lower <= value + slack && value - slack <= found.range.upper)
          << trial;
    }
  }
}

TEST(Bounds, TellWhereAFormulaMaySwitch) {
  const Expr x = Expr::coordinate(0);
  const auto expect = [](const Expr& formula, Switching at_one) {
    EXPECT_EQ(over(formula, {0.95, 1.05}).switching, at_one);
    EXPECT_EQ(over(formula, {1.05, 1.2}).switching, Switching::kNone);
  };
  expect(less(x, 1), Switching::kJump);
  expect(select(compare(Op::kLess, Expr::apply(Op::kSqrt, x), 1), x, 2 * x), Switching::kJump);
  expect(Expr::apply(Op::kFloor, x) + x, Switching::kJump);
  expect(Expr::apply(Op::kMod, x, 0.5), Switching::kJump);
  expect(Expr::apply(Op::kAtan2, x - 1, -1), Switching::kJump);
  expect(1 / (x - 1), Switching::kJump);
  expect(min(x, 1), Switching::kKink);
  expect(Expr::apply(Op::kAbs, x - 1), Switching::kKink);
  expect(zigzag(19, x), Switching::kKink);
  expect(less(2, x) * less(x, 1), Switching::kNone);
  expect(select(less(x, 2), x, less(x, 1)), Switching::kNone);
}

TEST(Bounds, OfALongTableAreThoseOfTheRowsInReach) {
  // Row 16, at x = 2, is where the search for a row makes its first choice.
  const Interval range = over(zigzag(19, Expr::coordinate(0)), {1.975, 2.025}).range;
  EXPECT_NEAR(range.lower, 3.7, 1e-12);
  EXPECT_NEAR(range.upper, 4, 1e-12);
}

TEST(Bounds, OfAnOperatorAreInfinite) {
  const Expr slope = Expr::apply_operator(Op::kFirstDerivative, 1, Expr::variable(0));
  EXPECT_EQ(over(slope, {0, 1}).range.width(), Interval::all().upper);
  EXPECT_EQ(over(Expr::apply(Op::kTanh, slope), {0, 1}).range.width(), 2);
}

}  // namespace
}  // namespace quench::formula
