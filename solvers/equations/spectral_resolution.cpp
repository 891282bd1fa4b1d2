#include "solvers/equations/spectral_resolution.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/formula/calculus.hpp"

namespace quench::equations {
namespace {

Expr damping_at_cutoff(const Polynomial& linear, const Series& series) {
  const double share = series.is_dealiased ? kDealiasedBand : 1;
  Expr least = std::numeric_limits<double>::max();
  for (const int axis : series.axes()) {
    std::array<double, kAxes> k{};
    k[axis] = share * std::numbers::pi / series.grid.spacing(axis);
    least = min(least, -symbol_at(linear, k).re);
  }
  return max(least, 0);
}

// The terms of a rest that stand under no operator and hold no field.
Value source_in(const LinearSplit& split) {
  const auto term = std::ranges::find(split.rest, Polynomial{{{}, 1}}, &LinearSplit::Term::outer);
  if (term == split.rest.end()) return 0;
  return term->inner.each_part(Rewriter([](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().data) return node;
    const Op op = node.op();
    if (op == Op::kAdd || op == Op::kSubtract || op == Op::kNegate || op == Op::kMultiply)
      return std::nullopt;
    return 0;
  }));
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than operators nest
bool scatters(const Expr& rest) {
  return std::ranges::any_of(
      gradient(rest), [](const formula::Partial& partial) {  // NOLINT(misc-no-recursion)
        const auto& [leaf, slope] = partial;
        if (!leaf.uses().data) return false;
        return !slope.uses().uniform_in_space() ||
               (is_operator(leaf.op()) && scatters(leaf.arguments().front()));
      });
}

}  // namespace

bool SpectralResolution::is_needed(const Grid& grid, const SemiDiscreteSystem& system) {
  const AxisSet walls = wall_axes(grid, system.scheme.conditions);
  for (int field = 0; field < std::ssize(system.rates); ++field) {
    // A rest between walls may not fit the field's series, as the derivative of a cosine does not.
    const Value rest = spectral_split(grid, system, field).rest_as_formula();
    if (scatters(rest.re + rest.im) || (walls != 0 && !rest.is(0))) return true;
  }
  return false;
}

SpectralResolution::SpectralResolution(Domain& domain, const Stage& stage,
                                       const SemiDiscreteSystem& system, Etdrk4& method)
    : duration_(stage.duration), method_(method) {
  for (int field = 0; field < std::ssize(system.rates); ++field) {
    const Series& series = method.series(field);
    is_dealiased_ |= series.is_dealiased;
    const LinearSplit split = spectral_split(stage.grid, system, field);
    const auto tail_of = [&](const Value& formula) {
      return SeriesTail(domain, method.spectrum(field), series, formula);
    };
    of_fields_.push_back({tail_of(kState.as(system.complex[field])[field].value()),
                          damping_at_cutoff(split.linear, series)});
    const Value source = source_in(split);
    if (series.is_dealiased && source.uses().axes != 0) of_fields_.back().source = tail_of(source);
  }
}

ByMember<SpectralResolution::Measured> SpectralResolution::measure(const Bindings& state) {
  ByMember<Measured> all;
  for (int number = 0; auto& [field, damping, source] : of_fields_) {
    Field& spare = method_.spare_modes(number++);
    const ByMember<SeriesTail::Measured> of_field = field.measure(state, spare);
    all.resize(of_field.size());
    const auto of_source =
        source ? source->measure(state, spare) : ByMember<SeriesTail::Measured>(all.size());
    for (Index member = 0; member < std::ssize(all); ++member) {
      const double decay = number_in(damping, member) * duration_;
      const double time = duration_ / std::max(decay, 1.0);
      all[member].tail += of_field[member].kept;
      all[member].lost_of_fields += of_field[member].left_out * std::exp(-2 * decay);
      all[member].lost_of_sources += of_source[member].left_out * time * time;
    }
  }
  return all;
}

}  // namespace quench::equations
