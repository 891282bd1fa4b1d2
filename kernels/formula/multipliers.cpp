#include "kernels/formula/multipliers.hpp"

#include "kernels/formula/operators.hpp"
#include "kernels/formula/parity.hpp"
#include "kernels/formula/parser.hpp"

namespace quench::formula {
namespace {

Parity parity_in_wavenumbers(const Expr& part, AxisSet axes) {
  return parity_of(part, [axes](const Expr& leaf) {
    const bool turns =
        leaf.op() == Op::kWavenumber && (axes & axis_bit(static_cast<int>(leaf.leaf().id))) != 0;
    return turns ? Parity::kOdd : Parity::kEven;
  });
}

// The even and the odd part of a real symbol.
std::pair<Expr, Expr> even_and_odd(const Expr& part) {
  const Parity parity = parity_in_wavenumbers(part, kAllAxes);
  if (parity == Parity::kEven) return {part, 0};
  if (parity == Parity::kOdd) return {0, part};
  const Expr reflected = Rewriter([](const Expr& node) {
    return node.op() == Op::kWavenumber ? std::optional(-node) : std::nullopt;
  })(part);
  return {(part + reflected) / 2, (part - reflected) / 2};
}

Value multiplied(const Value& symbol, const Value& f, int dimensions) {
  const auto by = [&](const Expr& even, const Expr& odd) {
    return f.each_part([&](const Expr& part) -> Expr {
      if (part.is(0) || (even.is(0) && odd.is(0))) return 0;
      return Expr::apply_operator(Op::kFourier, first_axes(dimensions), part, even, odd);
    });
  };
  const auto [even_re, odd_re] = even_and_odd(symbol.re);
  const auto [even_im, odd_im] = even_and_odd(symbol.im);
  if (even_im.is(0) && odd_re.is(0)) return by(even_re, odd_im);
  return by(even_re, odd_im) + Value(0, 1) * by(even_im, -odd_re);
}

}  // namespace

std::map<std::string, Value> wavenumber_names(int dimensions) {
  std::map<std::string, Value> names;
  Expr squared = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Expr k = axis < dimensions ? Expr::wavenumber(axis) : 0;
    names.emplace(std::string{'k', static_cast<char>('x' + axis)}, k);
    squared = squared + square(k);
  }
  names.emplace("k2", squared);
  return names;
}

std::map<std::string, Function> multiplier_functions(int dimensions) {
  const auto fourier = [dimensions](const Value& symbol, const Value& f, const Call& call) {
    if (symbol.uses().axes != 0 || symbol.uses().data)
      throw FormulaError("a symbol may depend only on kx, ky, kz, k2 and the time", call.position);
    if (f.uses().wavenumbers)
      throw FormulaError("kx, ky, kz and k2 may stand only in the symbol", call.position);
    return within_depth(multiplied(symbol, f, dimensions), call);
  };
  const Value inverse = -1.0 / wavenumber_names(dimensions).at("k2");
  return {
      {"fourier", {2, 2, 0, [=](const Call& a) { return fourier(a[0], a[1], a); }}},
      {"inverse_laplacian", {1, 1, 0, [=](const Call& a) { return fourier(inverse, a[0], a); }}}};
}

AxisSet uneven_axes(const Value& symbol) {
  AxisSet axes = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    for (const Expr& part : {symbol.re, symbol.im}) {
      if (parity_in_wavenumbers(part, axis_bit(axis)) != Parity::kEven) axes |= axis_bit(axis);
    }
  }
  return axes;
}

}  // namespace quench::formula
