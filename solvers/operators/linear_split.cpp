#include "solvers/operators/linear_split.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "kernels/formula/multipliers.hpp"
#include "kernels/formula/operators.hpp"
#include "solvers/operators/rate_terms.hpp"
#include "solvers/operators/spectral_derivatives.hpp"
#include "solvers/stage/state.hpp"

namespace quench {

namespace {

constexpr int kLaplacian = kAxes;

// sum += factor times terms
void add_to(Polynomial& sum, const Polynomial& terms, const Coefficient& factor,
            const Monomial& times = {}) {
  for (const auto& [own, coefficient] : terms) {
    Monomial monomial = times;
    std::ranges::transform(own.powers, times.powers, monomial.powers.begin(), std::plus{});
    monomial.multipliers.insert(own.multipliers.begin(), own.multipliers.end());
    sum[monomial] = sum[monomial] + factor * coefficient;
    if (sum[monomial] == 0.0) sum.erase(monomial);
  }
}

// Finds the polynomial that acts on each part of a formula that is not itself a linear combination.
class Expansion {
 public:
  struct Atom {
    Expr formula;
    Polynomial outer;
  };

  Expansion(const Value& rate, int dimensions, bool has_held_fields)
      : dimensions_(dimensions), has_held_fields_(has_held_fields) {
    const std::vector<Expr> nodes = formula::post_order(std::array{rate.re, rate.im});
    for (const Expr& node : nodes) shapes_[node.identity()] = shape_of(node);
    add_to(outer_[rate.re.identity()], {{{}, 1}}, 1);
    add_to(outer_[rate.im.identity()], {{{}, 1}}, {0, 1});
    for (const Expr& node : std::views::reverse(nodes)) {
      const auto found = outer_.find(node.identity());
      if (found != outer_.end() && !found->second.empty()) pass_on(node, found->second);
    }
  }

  std::vector<Atom> atoms;

 private:
  struct Shape {
    Coefficient constant{};  // the constant among its summands
    bool has_linear_term = false;
    bool is_polynomial = false;  // in the fields, without derivatives
    bool is_linear = false;      // in the fields and their derivatives, without a source
  };

  [[nodiscard]] const Shape& shape(const Expr& node, std::size_t argument) const {
    return shapes_.at(node.arguments()[argument].identity());
  }

  // The factor of a product that scales the other: a constant, or a polynomial such as the 1 - u of
  // u (1 - u), whose constant term gives a linear term. Taking the constant of 1000 - V(x), or of
  // both factors in (u - 300)^2, could make a vast linear term that the rest has to cancel.
  [[nodiscard]] std::optional<std::size_t> scaling_factor(const Expr& node) const {
    for (std::size_t i = 0; i < 2 && node.op() == Op::kMultiply; ++i) {
      const Shape& other = shape(node, 1 - i);
      if (is_number(node.arguments()[i]) ||
          (shape(node, i).is_polynomial && other.is_polynomial && shape(node, i).constant != 0 &&
           other.constant == 0 && other.has_linear_term))
        return i;
    }
    return std::nullopt;
  }

  // The arguments of which a node is a linear combination, with their factors. For a product, this
  // leaves out the part that is not linear.
  [[nodiscard]] std::vector<std::pair<std::size_t, Coefficient>> summands(const Expr& node) const {
    if (node.op() == Op::kNegate) return {{0, -1}};
    if (node.op() == Op::kAdd) return {{0, 1}, {1, 1}};
    if (node.op() == Op::kSubtract) return {{0, 1}, {1, -1}};
    if (node.op() == Op::kDivide && is_number(node.arguments()[1]))
      return {{0, Coefficient::of(1 / node.arguments()[1])}};
    if (const auto factor = scaling_factor(node))
      return {{1 - *factor, shape(node, *factor).constant}};
    return {};
  }

  [[nodiscard]] Shape shape_of(const Expr& node) const {
    if (is_number(node)) return {Coefficient::of(node), false, true};
    if (node.op() == Op::kLoad) return {0, true, true, true};
    Shape sum{.is_polynomial = node.op() == Op::kMultiply || !summands(node).empty()};
    for (std::size_t i = 0; i < node.arguments().size(); ++i)
      sum.is_polynomial &= shape(node, i).is_polynomial;
    sum.is_linear = is_derivative(node.op()) || node.op() == Op::kFourier ? shape(node, 0).is_linear
                                                                          : !summands(node).empty();
    if (const auto factor = scaling_factor(node))
      sum.is_linear = is_number(node.arguments()[*factor]);
    for (const auto& [argument, factor] : summands(node)) {
      sum.is_linear &= shape(node, argument).is_linear;
      sum.constant = sum.constant + factor * shape(node, argument).constant;
      sum.has_linear_term |= shape(node, argument).has_linear_term;
    }
    return sum;
  }

  // The terms of an operator with constant coefficients. Other nodes have none. Where fields are
  // held, the parts of a multiplier's argument might take other series than the whole does.
  std::vector<Monomial> monomials_of(const Expr& node) {
    std::vector<Monomial> terms;
    if (node.op() == Op::kSecondDerivative && axes_of(node) == first_axes(dimensions_)) {
      terms.emplace_back().powers[kLaplacian] = 1;
    } else if (is_derivative(node.op())) {
      for (const int axis : axes_in(axes_of(node)))
        terms.emplace_back().powers[axis] = node.op() == Op::kFirstDerivative ? 1 : 2;
    } else if (node.op() == Op::kFourier && !symbol_in(node).uses().scalars &&
               (!has_held_fields_ || shape(node, 0).is_linear)) {
      const Value symbol = symbol_in(node);
      const auto known =
          symbols_.try_emplace({symbol.re.identity(), symbol.im.identity()}, symbols_.size()).first;
      terms.emplace_back().multipliers.insert({known->second, symbol});
    }
    return terms;
  }

  // Hands the polynomial that acts on a node down to its arguments, or makes the node an atom.
  void pass_on(const Expr& node, const Polynomial& outer) {
    const std::span<const Expr> arguments = node.arguments();
    if (const std::vector<Monomial> applied = monomials_of(node); !applied.empty()) {
      for (const Monomial& monomial : applied)
        add_to(outer_[arguments[0].identity()], outer, 1, monomial);
      return;
    }
    const std::vector<std::pair<std::size_t, Coefficient>> terms = summands(node);
    for (const auto& [argument, factor] : terms)
      add_to(outer_[arguments[argument].identity()], outer, factor);
    if (terms.empty()) atoms.push_back({node, outer});
    if (const auto factor = scaling_factor(node)) {
      atoms.push_back(
          {(arguments[*factor] - shape(node, *factor).constant.value().re) * arguments[1 - *factor],
           outer});
    }
  }

  int dimensions_;
  bool has_held_fields_;
  std::map<std::pair<const void*, const void*>, int> symbols_;  // the numbers of the multipliers
  std::unordered_map<const void*, Shape> shapes_;
  std::unordered_map<const void*, Polynomial> outer_;
};

std::string describe_polynomial(const Polynomial& polynomial, const std::string& argument) {
  constexpr std::array kNames{"dx", "dy", "dz", "laplacian"};
  std::string text;
  for (const auto& [monomial, of_members] : polynomial) {
    const auto& [powers, multipliers] = monomial;
    const std::complex<double> coefficient = of_members.of_member(0);
    std::string term = argument;
    for (std::size_t i = 0; i < multipliers.size(); ++i) term = fmt::format("fourier({})", term);
    for (std::size_t i = 0; i < powers.size(); ++i) {
      for (int power = 0; power < powers[i]; ++power) term = fmt::format("{}({})", kNames[i], term);
    }
    const bool is_negative = coefficient.imag() == 0 && coefficient.real() < 0;
    const std::complex<double> size = is_negative ? -coefficient : coefficient;
    std::string factor = size == 1.0 ? "" : fmt::format("{:g}*", size.real());
    if (size.imag() != 0) factor = fmt::format("({:g}{:+g}*i)*", size.real(), size.imag());
    if (!text.empty()) text += is_negative ? " - " : " + ";
    if (text.empty() && is_negative) text += '-';
    text += factor + term;
  }
  return text;
}

std::string describe_inner(const Value& inner, std::span<const std::string> names) {
  std::set<std::uint64_t> fields;
  for (const Expr& node : formula::post_order(std::array{inner.re, inner.im})) {
    if (node.op() == Op::kLoad) fields.insert(node.leaf().id);
  }
  std::vector<std::string> arguments;
  arguments.reserve(fields.size() + 2);
  for (const std::uint64_t field : fields) arguments.push_back(names[field]);
  if (inner.uses().operators > 0) arguments.emplace_back("derivatives");
  if (inner.uses().scalars) arguments.emplace_back("t");
  return arguments.empty() ? "a source" : fmt::format("f({})", fmt::join(arguments, ", "));
}

// The polynomial applied to a formula, as operators.
Value applied(const Polynomial& polynomial, const Value& argument, int dimensions) {
  Value sum = 0;
  for (const auto& [monomial, coefficient] : polynomial) {
    const auto apply = [&, &monomial = monomial](Expr part) {
      const AxisSet all = first_axes(dimensions);
      for (const auto& [number, symbol] : monomial.multipliers)
        part = Expr::apply_operator(Op::kFourier, all, part, symbol.re, symbol.im);
      for (int i = 0; i <= kLaplacian; ++i) {
        const int order = i == kLaplacian ? 2 * monomial.powers[i] : monomial.powers[i];
        const AxisSet axes = i == kLaplacian ? all : axis_bit(i);
        for (int done = 0; done < order; done += 2) {
          const Op op = done + 1 == order ? Op::kFirstDerivative : Op::kSecondDerivative;
          part = Expr::apply_operator(op, axes, part);
        }
      }
      return part;
    };
    sum = sum + coefficient.value() * argument.each_part(apply);
  }
  return sum;
}

}  // namespace

Value symbol_of(const Polynomial& polynomial, const WaveVector& wave) {
  const Expr laplacian = -wave.squared();
  Value sum = 0;
  for (const auto& [monomial, coefficient] : polynomial) {
    const auto& [powers, multipliers] = monomial;
    Coefficient factor = coefficient;
    Expr size = Expr::apply(Op::kPower, laplacian, powers[kLaplacian]);
    for (int axis = 0; axis < kAxes; ++axis) {
      for (int power = 0; power < powers[axis]; ++power) factor = factor * Coefficient(0, 1);
      size = size * Expr::apply(Op::kPower, wave.k[axis], powers[axis]);
      // An odd derivative of the Nyquist mode is 0, as that mode moves as much left as right.
      if (powers[axis] % 2 == 1) size = select(wave.is_nyquist[axis], 0, size);
    }
    Value term = factor.value() * size;
    for (const Multiplier& multiplier : multipliers) term = term * wave.value_of(multiplier.symbol);
    sum = sum + term;
  }
  return sum;
}

Value symbol_at(const Polynomial& polynomial, const std::array<double, kAxes>& k) {
  return symbol_of(polynomial, {{k[0], k[1], k[2]}});
}

AxisSet uneven_axes(const Polynomial& polynomial) {
  AxisSet axes = 0;
  for (const auto& [monomial, coefficient] : polynomial) {
    for (int axis = 0; axis < kAxes; ++axis) axes |= monomial.powers[axis] % 2 * axis_bit(axis);
    for (const auto& [number, symbol] : monomial.multipliers) axes |= formula::uneven_axes(symbol);
  }
  return axes;
}

namespace {

// Divides a polynomial by its first coefficient, and returns that. One that is 0 for some member
// divides no others, and stays.
Coefficient take_out_leading(Polynomial& polynomial) {
  Coefficient leading = polynomial.begin()->second;
  if (polynomial.size() > 1 && leading.is_ever_zero()) return 1;
  for (auto& [powers, coefficient] : polynomial) coefficient = coefficient / leading;
  polynomial.begin()->second = 1;
  return leading;
}

}  // namespace

LinearSplit::LinearSplit(const Value& rate, int field, int dimensions, const SeriesWalls& walls)
    : dimensions_(dimensions) {
  // The sum of an even and an odd formula would be neither, and so fit no series.
  const auto may_be_odd = [&](const Value& inner) {
    const auto is_held = [&](int read) { return walls.held_fields.contains(read); };
    return walls.exist && (inner.uses().operators > 0 || reads_field(inner.re + inner.im, is_held));
  };
  const auto add_term = [&](const Polynomial& outer, const Value& inner) {
    if (outer.empty() || inner.is(0)) return;
    Polynomial scaled = outer;
    const Coefficient leading = take_out_leading(scaled);
    auto term = std::ranges::find_if(rest, [&](const Term& other) {
      return other.outer == scaled && !may_be_odd(other.inner) && !may_be_odd(inner);
    });
    if (term == rest.end()) term = rest.insert(term, {scaled, {}});
    term->inner = term->inner + leading.value() * inner;
  };
  Rewriter spell_out = without_diffusion();
  Rewriter merge = formula::merger();
  Polynomial of_conjugate;
  for (auto& [atom, outer] :
       Expansion(rate.each_part(spell_out).each_part(merge), dimensions, !walls.held_fields.empty())
           .atoms) {
    if (atom.uses().uniform_in_space())
      std::erase_if(outer, [](const auto& term) { return term.first.powers != Monomial{}.powers; });
    if (atom.op() != Op::kLoad || static_cast<int>(atom.leaf().id) != field) {
      add_term(outer, atom);
    } else if (rate.complex) {
      const bool is_re = atom.leaf().re_or_im == 0;
      add_to(linear, outer, is_re ? Coefficient(0.5) : Coefficient(0, -0.5));
      add_to(of_conjugate, outer, is_re ? Coefficient(0.5) : Coefficient(0, 0.5));
    } else {
      add_to(linear, outer, 1);
    }
  }
  add_term(of_conjugate, conj(kState.as(kComplex)[field].value()));
}

void LinearSplit::confine_to_walls(AxisSet walls, const Value& field) {
  if (walls == 0) return;
  Polynomial uneven = linear;
  std::erase_if(uneven, [&](const auto& term) { return (uneven_axes({term}) & walls) == 0; });
  add_to(linear, uneven, -1);
  const Value others = rest_as_formula() + applied(uneven, field, dimensions_);
  rest.clear();
  if (!others.is(0)) rest.push_back({{{{}, 1}}, others});
}

Value LinearSplit::rest_as_formula() const {
  Value sum = 0;
  for (const auto& [outer, inner] : rest) sum = sum + applied(outer, inner, dimensions_);
  return sum;
}

bool LinearSplit::is_divergence() const {
  const auto spares_mean = [](const Polynomial& polynomial) {
    return symbol_at(polynomial, {}).is(0);
  };
  return spares_mean(linear) && std::ranges::all_of(rest, spares_mean, &Term::outer);
}

std::string LinearSplit::describe(std::span<const std::string> names, int field) const {
  std::vector<std::string> terms;
  terms.reserve(rest.size());
  for (const auto& [outer, inner] : rest)
    terms.push_back(describe_polynomial(outer, describe_inner(inner, names)));
  return fmt::format("{}: linear part, taken exactly: {}; rest, to fourth order: {}", names[field],
                     linear.empty() ? "none" : describe_polynomial(linear, names[field]),
                     terms.empty() ? "none" : fmt::format("{}", fmt::join(terms, " + ")));
}

}  // namespace quench
