#include "solvers/heat/averaging/formula_means.hpp"

#include <fmt/format.h>

#include <cmath>

#include "solvers/averaging/moving_means.hpp"
#include "solvers/averaging/separation.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/exec/grid_kernel.hpp"

namespace quench::heat {

namespace {

// Whether a formula of the fields also varies within a cell, and smoothly.
bool is_smooth_law_of_position(const Expr& formula) {
  return coordinates_in(formula) != 0 &&
         std::ranges::none_of(formula::post_order({&formula, 1}), [](const Expr& node) {
           return can_jump(node) || node.op() == Op::kDraw ||
                  (node.op() == Op::kLookup && node.leaf().table->is_cellwise);
         });
}

}  // namespace

Expr where_present(const Expr& mean, const Expr& factor) {
  return factor.uses().may_be_nan ? select(mean, mean * factor, 0) : mean * factor;
}

FormulaMeans::FormulaMeans(const Model& model, const Stage& stage, PartMeans& means, Domain* domain)
    : given_(model), stage_(stage), means_(means), domain_(domain) {
  // A solid that an array defines is made of whole cells.
  if (is_spatial(model.shape())) solid_ = {model.shape(), model.inside()};
  lumped_ = {solid_.shape, solid_.part, Conduction::of(model, stage.clock_at(0))};
}

const Expr& FormulaMeans::volume_fraction() {
  if (!volume_fraction_)
    volume_fraction_ = mean_of({1, given_.solid ? given_.solid->origin : ""}, solid_, "volume");
  return *volume_fraction_;
}

Expr FormulaMeans::cell_mean(const Expr& formula) {
  return integrand_of(ReducedColumn{"", {formula, stage_.origin}, ReduceOp::kSum},
                      volume_fraction());
}

// A term takes its mean, weighted by the capacity, if the centres would miss a good share of its
// heat, and that matters beside the variation of the whole formula.
Expr FormulaMeans::temperature(const Formula& formula) {
  constexpr double kShareOfTerm = 0.05;
  constexpr double kShareOfVariation = 2e-3;
  const Expr& capacity = given_.capacity.value.re;
  const Expr weight = is_spatial(capacity) && !capacity.is_constant() ? capacity : 1;
  const Expr whole = frozen(formula.value.re, stage_.clock_at(0));
  bool averages = false;
  Expr sum = 0;
  for (const Product& term : separate(whole)) {
    Expr spatial = term.spatial();
    const std::optional<PartMeans::Mean> mean =
        spatial.is_constant() ? std::nullopt
                              : means_.of(weight * term.support, term.profile, lumped_);
    const Expr weights = mean ? mean_of({weight, formula.origin}, lumped_) : 1;
    const double missed = mean ? std::fabs(integral_of(weights * spatial - mean->value)) : 0;
    const auto is_negligible = [&] {
      return is_spatial(whole) && term.rest.is_constant() &&
             missed * std::fabs(term.rest.constant()) <
                 kShareOfVariation * variation_of(whole, weight);
    };
    if (mean && missed > kShareOfTerm * integral_of(abs(mean->value)) && !is_negligible()) {
      spatial = select(given_.inside(), mean->value / weights, spatial);
      averages = true;
    }
    sum = sum + where_present(spatial, term.rest);
  }
  return averages ? sum : formula.value.re;
}

// Collective. The weighted integral of a formula's distance from its mean.
double FormulaMeans::variation_of(const Expr& formula, const Expr& weight) const {
  return integral_of(weight * abs(formula - integral_of(weight * formula) / integral_of(weight)));
}

double FormulaMeans::integral_of(const Expr& density) const {
  if (domain_ == nullptr) return 1;
  constexpr ResultName kIntegral{"integral"};
  const Expr term = select(given_.inside(), density * stage_.grid.relative_volume(), 0);
  return GridKernel(*domain_, KernelSpec{.name = "integrate",
                                         .reductions = {sum_of(kIntegral, term)},
                                         .is_shared = !term.uses().members})
             .run({})
             .results()[kIntegral] *
         stage_.grid.cell_volume();
}

void FormulaMeans::refuse(const std::string& origin, double value, std::string diagnosis) const {
  if (domain_ != nullptr && stage_.checks.is_exceeded(Check::kSampling, value))
    throw InputError(
        stage_.checks.message(origin, {Check::kSampling, value, std::move(diagnosis)}));
}

void FormulaMeans::require_little_lost(const std::string& origin, double lost, const Expr& kept,
                                       const char* what) const {
  if (domain_ == nullptr) return;
  lost = domain_->ranks().allreduce(lost, ReduceOp::kSum);
  if (lost == 0) return;
  const double share = lost / (lost + integral_of(kept));
  refuse(origin, share,
         fmt::format(
             "{:.3g}% of its {} lies in pieces or holes that are thinner than a cell and hold no "
             "cell's centre. Add points, or grade the axis so that the cells follow them",
             100 * share, what));
}

Expr FormulaMeans::mean_of_moving(const Expr& moving, const Expr& amplitude,
                                  const std::string& origin, bool& averages,
                                  const std::array<Expr, kAxes>& extent) const {
  if (moving.is_constant() || domain_ == nullptr) return moving;
  const std::optional<MovingMean> fitted = MovingMean::fit(
      moving, at_typical_state(moving),
      amplitude.uses().axes == 0 ? at_typical_state(amplitude) : 1, means_.cells(), stage_);
  if (!fitted) {
    refuse(
        origin, 1,
        fmt::format(
            "it has a feature that moves, or follows the fields, and is so much narrower than a "
            "cell that {} points in each cell would not find its power. Add points where it lies",
            kMostLatticePoints));
    return moving;
  }
  averages |= fitted->averages();
  return fitted->mean(extent);
}

// Only an amount that must not be lost is separated into terms for the sake of a small feature
// beside a large one.
Expr FormulaMeans::mean_of(const Formula& formula, const Solid& solid, const char* what) {
  const Expr& given = formula.value.re;
  bool averages = false;
  Expr sum = 0;
  // A stage that takes no time sees nothing move.
  const Expr now = stage_.evolves() ? given : frozen(given, stage_.clock_at(0));
  const bool is_whole =
      what == nullptr && !now.is_constant() && is_spatial(now) && is_piecewise_constant(now);
  std::vector<Product> terms(1);
  terms.front().support = now;
  if (!is_whole) terms = separate(now);
  for (const Product& term : terms) {
    const std::optional<PartMeans::Mean> mean = means_.of(term.support, term.profile, solid);
    averages |= mean.has_value();
    if (mean && what != nullptr)
      require_little_lost(formula.origin, mean->lost, abs(mean->value), what);
    const Expr rest = what != nullptr && is_smooth_law_of_position(term.rest)
                          ? mean_of_moving(term.rest, 1, formula.origin, averages)
                          : term.rest;
    sum = sum + where_present(
                    mean ? mean->value : term.spatial(),
                    where_present(mean_of_moving(term.moving, term.rest, formula.origin, averages),
                                  rest));
  }
  return averages ? sum : given;
}

bool FormulaMeans::average(Formula& formula, const Solid& solid, const char* what) {
  const Expr given = formula.value.re;
  formula.value = mean_of(formula, solid, what);
  return formula.value.re.identity() != given.identity();
}

// Averaging an integrand makes the integral of capacity times T agree with the solver's own. The
// square of a difference is not expanded, because it would gain the variance within each cell.
Expr FormulaMeans::integrand_of(const ReducedColumn& column, const Expr& volume_fraction) {
  const Expr& given = column.formula.value.re;
  if (column.op != ReduceOp::kSum || domain_ == nullptr) return given;
  if (!uses(given, kLiquidFraction) || !given_.melting)
    return integrand_of(column.formula, volume_fraction);
  // In a cell of several materials, only some melt.
  const Expr melts = less(given_.melting->solidus.value.re, kNeverMelts / 2);
  const Expr of_melt = with(given, kLiquidFraction, melts * Expr::variable(kLiquidFraction));
  return integrand_of(Formula{of_melt, column.formula.origin}, volume_fraction);
}

Expr FormulaMeans::integrand_of(const Formula& formula, const Expr& volume_fraction) {
  const Expr& given = formula.value.re;
  const auto is_variable = [](const Expr& leaf) { return leaf.op() == Op::kVariable; };
  if (!formula::is_affine(given, is_variable) && separate(given).size() > 1)
    return volume_fraction * given;
  return mean_of(formula, lumped_);
}

}  // namespace quench::heat
