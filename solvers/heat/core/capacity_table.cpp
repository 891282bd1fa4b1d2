#include "solvers/heat/core/capacity_table.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/formula/bounds.hpp"
#include "kernels/formula/calculus.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

namespace {

enum TableColumn : std::uint8_t {
  kStartOfRow,
  kTheta,
  kCapacityAtStart,
  kCapacitySlope,
  kTableColumns
};

// Temperatures at powers of 16 on either side of `middle`. With rows there, a row's start is never
// much further from the middle than the temperatures in it, which would cost digits.
std::vector<double> powers_around(double middle) {
  std::vector<double> all{middle};
  for (int exponent = -4; exponent <= 40; exponent += 4)
    all.insert(all.end(), {middle - std::ldexp(1, exponent), middle + std::ldexp(1, exponent)});
  std::ranges::sort(all);
  return all;
}

class Law {
 public:
  explicit Law(const Expr& formula) : values_(formula), bounds_(formula) {}

  // The law's value, or 0 where that is not finite and positive.
  double at(double temperature) {
    const double value = values_([&](const Expr& /*leaf*/) { return temperature; });
    return std::isfinite(value) && value > 0 ? value : 0;
  }

  // Adds temperatures between which the law is linear. Gives false if that takes too many.
  bool add_temperatures(std::vector<double>& temperatures) {
    constexpr int kMostSpans = 60'000;
    const std::vector<double> powers = powers_around(0);
    std::vector<Interval> pending;
    for (std::size_t i = powers.size() - 1; i > 0; --i)
      pending.push_back({powers[i - 1], powers[i]});
    std::vector<double> own{powers.front()};
    for (int spans = 0; !pending.empty(); ++spans) {
      if (spans > kMostSpans) return false;
      const Interval span = pending.back();
      pending.pop_back();
      const double middle = (span.lower + span.upper) / 2;
      if (!is_linear_on(span)) {
        pending.insert(pending.end(), {{middle, span.upper}, {span.lower, middle}});
        continue;
      }
      // Bisection leaves a trail of needless temperatures beside each kink.
      if (own.size() > 1 && lies_on_chord(own[own.size() - 2], own.back(), span.upper, 1e-12))
        own.pop_back();
      own.push_back(span.upper);
    }
    temperatures.insert(temperatures.end(), own.begin(), own.end());
    return true;
  }

  // The value beside a peak of that relative height at a temperature, or 0 if there is none. The
  // peak's half-width is at most `share` of the temperature, or of 100 if that is more.
  double foot_of_peak(double temperature, double height, double share = 0.1) {
    const double top = at(temperature);
    const double widest = share * std::max(std::fabs(temperature), 100.0);
    for (int halvings = 0; halvings < 12; ++halvings) {
      const double width = std::ldexp(widest, -halvings);
      const auto [low, high] = std::minmax({at(temperature - width), at(temperature + width)});
      if (low > 0 && top > height * high) return low;
    }
    return 0;
  }

  // The lower value at a jump of that relative height at a temperature, or 0 if there is none.
  double foot_of_jump(double temperature, double height) {
    const double close = 8 * narrowest(temperature);
    const auto [low, high] = std::minmax({at(temperature - close), at(temperature + close)});
    return low > 1e-3 * high && high > height * low && std::fabs(temperature) > 100 * close ? low
                                                                                            : 0;
  }

  // The value beside any peak or jump that a step should not pass over, or 0 if there is none.
  double foot_at(double temperature) {
    const double foot = foot_of_peak(temperature, 1.25);
    return foot > 0 ? foot : foot_of_jump(temperature, 1.02);
  }

 private:
  static double narrowest(double temperature) {
    return 1e-10 * std::max(std::fabs(temperature), 1e-2);
  }

  bool lies_on_chord(double first, double middle, double last, double tolerance) {
    const double chord = at(first) + (at(last) - at(first)) * (middle - first) / (last - first);
    return std::fabs(at(middle) - chord) <= tolerance * at(middle);
  }

  bool is_linear_on(Interval span) {
    if (span.width() <= narrowest(span.magnitude())) return true;
    const formula::Enclosure known = bounds_([&](const Expr& /*leaf*/) { return span; });
    if (!(known.range.upper > 0)) return true;
    const double change = std::fabs(at(span.upper) - at(span.lower));
    const double middle = (span.lower + span.upper) / 2;
    return !known.may_switch() && known.range.width() <= 4 * change + 0.02 * at(middle) &&
           lies_on_chord(span.lower, middle, span.upper, 1e-4);
  }

  formula::PointValues values_;
  Bounds bounds_;
};

bool is_of_temperature_alone(const Expr& law) {
  return !formula::depends_on(law, [](const Expr& leaf) {
    return !leaf.is_constant() && (leaf.op() != Op::kVariable || leaf.leaf().id != kTemperature);
  });
}

}  // namespace

std::optional<CapacityTable> CapacityTable::of(std::span<const Expr> laws) {
  if (!std::ranges::all_of(laws, is_of_temperature_alone)) return std::nullopt;
  CapacityTable table;
  std::vector<Law> all(laws.begin(), laws.end());
  std::optional<double> place_of_peak;
  for (Law& law : all) {
    std::vector<double> own;
    if (!law.add_temperatures(own)) return std::nullopt;
    double foot = 0;
    for (std::size_t i = 0; i < own.size() && foot == 0; ++i) {
      foot = law.foot_at(own[i]);
      if (foot > 0) place_of_peak = own[i];
    }
    table.bases_.push_back(foot);
    table.temperatures_.insert(table.temperatures_.end(), own.begin(), own.end());
  }
  if (!place_of_peak) return std::nullopt;
  std::ranges::sort(table.temperatures_);
  table.temperatures_.erase(std::ranges::unique(table.temperatures_).begin(),
                            table.temperatures_.end());
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (table.bases_[i] == 0) table.bases_[i] = all[i].at(*place_of_peak);
    if (table.bases_[i] == 0) return std::nullopt;
    std::vector<double>& values = table.values_.emplace_back();
    // theta must rise even where the law is not valid. The checks stop a run that goes there.
    for (const double temperature : table.temperatures_)
      values.push_back(std::max(all[i].at(temperature) / table.bases_[i], 1e-9));
  }
  return table;
}

std::optional<double> CapacityTable::missed_in(const Expr& formula, Steps steps) {
  if (!is_of_temperature_alone(formula)) return std::nullopt;
  Law law(formula);
  std::vector<double> temperatures;
  law.add_temperatures(temperatures);
  std::erase_if(temperatures, [&](double at) {
    if (steps == Steps::kAdaptive) return law.foot_of_peak(at, 2, 0.01) == 0;
    return law.foot_of_peak(at, 2) == 0 && law.foot_of_jump(at, 3) == 0;
  });
  if (temperatures.empty()) return std::nullopt;
  return std::ranges::max(temperatures, {}, [&](double at) { return law.at(at); });
}

Expr CapacityTable::base() const {
  Expr sum = 0;
  for (std::size_t i = 0; i < bases_.size(); ++i) sum = sum + bases_[i] * amounts[i];
  return sum;
}

CapacityTable::InCell CapacityTable::in_cell(double reference,
                                             const std::function<Expr(const Expr&)>& place) const {
  std::vector<double> starts = powers_around(reference);
  starts.insert(starts.end(), temperatures_.begin(), temperatures_.end());
  std::ranges::sort(starts);
  starts.erase(std::ranges::unique(starts).begin(), starts.end());
  const Index rows = std::ssize(starts);
  const Index middle = std::ranges::find(starts, reference) - starts.begin();

  InCell cell;
  for (std::size_t law = 0; law < values_.size(); ++law) {
    const auto capacity = [&](Index row) {
      const Index above = std::clamp<Index>(
          std::ranges::upper_bound(temperatures_, starts[row]) - temperatures_.begin(), 1,
          std::ssize(temperatures_) - 1);
      const double share = (starts[row] - temperatures_[above - 1]) /
                           (temperatures_[above] - temperatures_[above - 1]);
      return std::lerp(values_[law][above - 1], values_[law][above], std::clamp(share, 0.0, 1.0));
    };
    // The table is padded to a power of two with rows that the search never takes.
    constexpr double kBeyond = 1e36;
    const auto padded = static_cast<Index>(std::bit_ceil(starts.size()));
    formula::LookupTable table{{kTableColumns, padded, 1},
                               std::vector(kTableColumns * padded, kBeyond)};
    const auto at = [&](int column, Index row) -> double& {
      return table.values[kTableColumns * row + column];
    };
    const auto gain = [&](Index row) {
      return (starts[row + 1] - starts[row]) * (capacity(row) + capacity(row + 1)) / 2;
    };
    for (Index row = 0; row < rows; ++row) {
      at(kStartOfRow, row) = starts[row] - reference;
      at(kCapacityAtStart, row) = capacity(row);
      at(kCapacitySlope, row) =
          row + 1 < rows ? (capacity(row + 1) - capacity(row)) / (starts[row + 1] - starts[row])
                         : 0;
    }
    at(kTheta, middle) = 0;
    for (Index row = middle; row + 1 < rows; ++row)
      at(kTheta, row + 1) = std::min(at(kTheta, row) + gain(row), kBeyond);
    for (Index row = middle; row > 0; --row)
      at(kTheta, row - 1) = std::max(at(kTheta, row) - gain(row - 1), -kBeyond);
    cell.tables_.push_back(std::make_shared<formula::LookupTable>(std::move(table)));
    // Outside the solid, where the base may be 0 or not finite, the first law stands in.
    const Expr share = bases_[law] * amounts[law] / base();
    cell.shares_.push_back(
        values_.size() == 1 ? 1 : place(select(non_finite(share), law == 0 ? 1 : 0, share)));
  }
  return cell;
}

Expr CapacityTable::InCell::entry(int column, const Expr& row) const {
  if (column == kStartOfRow) return Expr::lookup(tables_.front(), column, row);
  Expr sum = 0;
  for (std::size_t law = 0; law < tables_.size(); ++law)
    sum = sum + shares_[law] * Expr::lookup(tables_[law], column, row);
  return sum;
}

Expr CapacityTable::InCell::row_below(int column, const Expr& value) const {
  Expr row = 0;
  for (Index step = tables_.front()->shape[1] / 2; step > 0; step /= 2) {
    const Expr further = row + static_cast<double>(step);
    row = select(Expr::apply(Op::kLessEqual, entry(column, further), value), further, row);
  }
  return row;
}

Expr CapacityTable::InCell::theta(const Expr& temperature) const {
  const Expr row = row_below(kStartOfRow, temperature);
  const Expr beyond = temperature - entry(kStartOfRow, row);
  return entry(kTheta, row) +
         beyond * (entry(kCapacityAtStart, row) + beyond / 2 * entry(kCapacitySlope, row));
}

// Within a row theta is quadratic in T.
std::array<Expr, 2> CapacityTable::InCell::inverse(const Expr& theta) const {
  const Expr row = row_below(kTheta, theta);
  const Expr gain = theta - entry(kTheta, row);
  const Expr first = entry(kCapacityAtStart, row);
  const Expr last =
      Expr::apply(Op::kSqrt, max(square(first) + 2 * gain * entry(kCapacitySlope, row), 1e-18));
  return {entry(kStartOfRow, row) + 2 * gain / (first + last), 1 / last};
}

}  // namespace quench::heat
