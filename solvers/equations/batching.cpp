#include "solvers/equations/batching.hpp"

#include <algorithm>

#include "solvers/integrators/etdrk4_plan.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::equations {
namespace {

// The number of the formulas' operators and white noises of each kind.
std::map<Op, Index> census_of(std::span<const Expr> formulas) {
  std::map<Op, Index> counts;
  for (const Expr& node : formula::post_order(formulas)) {
    if (is_operator(node.op()) || node.op() == Op::kWhiteNoise) ++counts[node.op()];
  }
  return counts;
}

// The conditions at walls, the noise and the checks depend on which operators the rates have.
bool keeps_operators(std::span<const Expr> formulas) {
  const std::map<Op, Index> of_batch = census_of(formulas);
  return is_alike_in_all(formulas,
                         [&](std::span<const Expr> own) { return census_of(own) == of_batch; });
}

bool has_scanned_symbol(std::span<const Expr> rates) {
  return std::ranges::any_of(formula::post_order(rates), [](const Expr& node) {
    return node.op() == Op::kFourier &&
           std::ranges::any_of(node.arguments().subspan(1), is_scanned);
  });
}

// What decides a spectral step apart from the rest of the rates: each field's series, and its
// linear part at wavenumbers that no symbol treats alike.
struct SpectralMethod {
  SpectralMethod(const Grid& grid, const SemiDiscreteSystem& system)
      : series(series_of_fields(grid, system)) {
    for (int field = 0; field < std::ssize(system.rates); ++field) {
      const Polynomial linear = spectral_split(grid, system, field).linear;
      for (const double scale : {0.01, 1.0}) {
        WaveVector wave;
        for (const int axis : axes_in(grid.long_axes()))
          wave.k[axis] = scale * (1.3 + 0.4 * axis) / grid.spacing(axis);
        const Value symbol = symbol_of(linear, wave);
        symbols.insert(symbols.end(), {symbol.re, symbol.im});
      }
    }
  }

  // Whether a member's own run would have this batch's method.
  [[nodiscard]] bool serves(Index member, const SpectralMethod& own) const {
    constexpr double kRounding = 1e-13;
    const auto is_same_series = [](const Series& a, const Series& b) {
      return a.is_half_spectrum == b.is_half_spectrum && a.is_dealiased == b.is_dealiased &&
             a.without_nyquist == b.without_nyquist;
    };
    const auto is_same_number = [](const Expr& a, const Expr& b) {
      return std::fabs(a.constant() - b.constant()) <= kRounding * std::fabs(b.constant());
    };
    return std::ranges::equal(series, own.series, is_same_series) &&
           std::ranges::equal(as_in_member(symbols, member), own.symbols, is_same_number);
  }

  std::vector<Series> series;
  std::vector<Expr> symbols;
};

}  // namespace

bool has_one_method(const Stage& stage, const Model& model, const SemiDiscreteSystem& system) {
  const bool has_walls = system.scheme.conditions.has_walls(stage.grid);
  // A wall's kind of condition may depend on whether its value is 0, or equals another's.
  for (const auto& [face, formula] : model.wall_formulas) {
    const std::vector<Expr> parts = parts_of({&formula, 1});
    if (model.method == Method::kSpectral ? std::ranges::any_of(parts, is_scanned)
                                          : vanishes_for_some(parts))
      return false;
  }
  const std::vector<Expr> rates = parts_of(model.rates);
  if (std::ranges::none_of(rates, is_scanned)) return true;
  if ((has_walls || stage.has_white_noise) && !keeps_operators(rates)) return false;
  if (model.method == Method::kStencil) return true;

  if (has_scanned_symbol(rates)) return false;
  const SpectralMethod of_batch(stage.grid, system);
  const Variants variants(rates);
  return std::ranges::all_of(variants.first_members(), [&](Index member) {
    SemiDiscreteSystem own = system;
    for (Value& rate : own.rates) rate = rate.each_part(formula::of_member(member));
    return of_batch.serves(member, {stage.grid, own});
  });
}

}  // namespace quench::equations
