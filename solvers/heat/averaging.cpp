#include "solvers/heat/averaging.hpp"

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <memory>

#include "solvers/averaging/moving_means.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/exec/grid_kernel.hpp"
#include "solvers/heat/capacity_laws.hpp"
#include "solvers/heat/face_conductivity.hpp"
#include "solvers/heat/integral_coupling.hpp"
#include "solvers/heat/slanted_edges.hpp"
#include "solvers/heat/stretched_faces.hpp"
#include "solvers/heat/surface_area.hpp"
#include "solvers/heat/surface_means.hpp"

namespace quench::heat {

namespace {

// The product of a mean and a factor that need be valid only where the mean is not 0.
Expr where_present(const Expr& mean, const Expr& factor) {
  return factor.uses().may_be_nan ? select(mean, mean * factor, 0) : mean * factor;
}

// The weight of a face's ambient, whose mean matters only where heat is exchanged with it.
Expr weight_of_ambient(const Face& face) {
  const Expr& exchange =
      (face.convection.value.re.is(0) ? face.emissivity : face.convection).value.re;
  if (face.temperature || coordinates_in(face.ambient.value.re) == 0 ||
      coordinates_in(exchange) == 0)
    return 1;
  if (is_spatial(exchange)) return exchange;
  Expr weight = 0;
  for (const Product& term : separate(exchange)) weight = weight + term.spatial();
  return weight;
}

// Whether a formula of the fields also varies within a cell, and smoothly.
bool is_smooth_law_of_position(const Expr& formula) {
  return coordinates_in(formula) != 0 &&
         std::ranges::none_of(formula::post_order({&formula, 1}), [](const Expr& node) {
           return can_jump(node) || node.op() == Op::kDraw ||
                  (node.op() == Op::kLookup && node.leaf().table->is_cellwise);
         });
}

class Averaging {
 public:
  Averaging(const Model& model, const Stage& stage, PartMeans& means, Domain* domain)
      : given_(model), stage_(stage), means_(means), domain_(domain) {
    // A solid that an array defines is made of whole cells.
    if (is_spatial(model.shape())) solid_ = {model.shape(), model.inside()};
    lumped_ = {solid_.shape, solid_.part, Conduction::of(model, stage.clock_at(0))};
  }

  Model model() && {
    means_.begin_stage();
    model_.cuts.filling = cells_.at_centre(filling());
    model_.integrals = Integrals(stage_.grid, given_.inside());
    const auto& [source, origin] = given_.source;
    model_.source.value = with_loads(source.re);
    model_.coupling = mean_of({with_loads(integral_coupling(source.re)), origin}, lumped_);
    average_materials();
    const std::optional<SlantedEdges> edges =
        find_slanted_edges(given_, solid_, stage_.clock_at(0), cells_, means_);
    average_faces(given_, solid_, cells_, means_, edges.value_or(SlantedEdges{}), model_.cuts);
    for (int axis = 0; axis < stage_.grid.dimensions; ++axis) {
      if (given_.keeps_gradient[axis])
        model_.cuts.section_conductivity[axis] =
            section_conductivity(given_, solid_, cells_, means_, axis);
    }
    add_powers();
    for (int face = 0; face < kSurface; ++face) average_box_face(face);
    if (given_.has_surface() && !solid_.shape.is_constant()) average_solid_surface();
    if (edges) stretch_faces(*edges, given_, cells_, model_.cuts);
    if (has_staircase(given_) && given_.face_count() > kSurface + 1) {
      for (int face = kSurface;
           const SurfaceCells& piece : staircase_surfaces(cells_, given_, false))
        require_area(given_.faces[face++], piece);
    }
    for (const ReducedColumn& column : stage_.observables.columns)
      model_.integrands.push_back(integrand_of(column, filling()));
    return std::move(model_);
  }

  // The integrand of integral() or mean(), which agree with a column of integrals.
  Expr cell_mean(const Expr& formula) {
    return integrand_of(ReducedColumn{"", {formula, stage_.origin}, ReduceOp::kSum}, filling());
  }

  // A term takes its mean, weighted by the capacity, if the centres would miss a good share of its
  // heat, and that matters beside the variation of the whole formula.
  Expr temperature(const Formula& formula) {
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

 private:
  const Expr& filling() {
    if (!filling_)
      filling_ = mean_of({1, given_.solid ? given_.solid->origin : ""}, solid_, "volume");
    return *filling_;
  }

  Expr with_loads(const Expr& source) {
    return model_.integrals(source, std::bind_front(&Averaging::cell_mean, this));
  }

  // Collective. The weighted integral of a formula's distance from its mean.
  [[nodiscard]] double variation_of(const Expr& formula, const Expr& weight) const {
    return integral_of(weight * abs(formula - integral_of(weight * formula) / integral_of(weight)));
  }

  // Collective. The integral of a formula of position over the cells of the part.
  [[nodiscard]] double integral_of(const Expr& density) const {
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

  void refuse(const std::string& origin, double value, std::string diagnosis) const {
    if (domain_ != nullptr && stage_.checks.is_exceeded(Check::kSampling, value))
      throw InputError(
          stage_.checks.message(origin, {Check::kSampling, value, std::move(diagnosis)}));
  }

  // Collective. `kept` is the density of what the cells have taken.
  void require_little_lost(const std::string& origin, double lost, const Expr& kept,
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

  // The mean of a factor that moves, over a share of the cell's extent.
  [[nodiscard]] Expr mean_of_moving(const Expr& moving, const Expr& amplitude,
                                    const std::string& origin, bool& averages,
                                    const std::array<Expr, kAxes>& extent = {1, 1, 1}) const {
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

  // The formula itself, if the centres resolve it. Only what must not be lost is worth separating
  // for the sake of a small feature beside a large one. `what` names its integral, if that must not
  // be lost.
  Expr mean_of(const Formula& formula, const Solid& solid, const char* what = nullptr) {
    // A stage that takes no time sees nothing move.
    const Expr& given = formula.value.re;
    bool averages = false;
    Expr sum = 0;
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
                      where_present(
                          mean_of_moving(term.moving, term.rest, formula.origin, averages), rest));
    }
    return averages ? sum : given;
  }

  // Replaces a formula by its mean, and says whether that is another formula.
  bool average(Formula& formula, const Solid& solid, const char* what = nullptr) {
    const Expr given = formula.value.re;
    formula.value = mean_of(formula, solid, what);
    return formula.value.re.identity() != given.identity();
  }

  // An integral such as that of capacity times T then agrees with the solver's own. The square of a
  // difference is not expanded, because it would gain the variance within each cell.
  Expr integrand_of(const ReducedColumn& column, const Expr& filling) {
    const Expr& given = column.formula.value.re;
    if (column.op != ReduceOp::kSum || domain_ == nullptr) return given;
    if (!uses(given, kLiquidFraction) || !given_.melting)
      return integrand_of(column.formula, filling);
    // In a cell of several materials, only some melt.
    const Expr melts = less(given_.melting->solidus.value.re, kNeverMelts / 2);
    const Expr of_melt = with(given, kLiquidFraction, melts * Expr::variable(kLiquidFraction));
    return integrand_of(Formula{of_melt, column.formula.origin}, filling);
  }

  Expr integrand_of(const Formula& formula, const Expr& filling) {
    const Expr& given = formula.value.re;
    const auto is_variable = [](const Expr& leaf) { return leaf.op() == Op::kVariable; };
    if (!formula::is_affine(given, is_variable) && separate(given).size() > 1)
      return filling * given;
    return mean_of(formula, lumped_);
  }

  void tabulate_capacity() {
    std::optional<CapacityLaws> laws = capacity_laws(given_);
    if (!laws) return;
    for (const Expr& amount : laws->amounts)
      laws->table.amounts.push_back(mean_of({amount, given_.capacity.origin}, lumped_));
    model_.capacity_table = std::move(laws->table);
  }

  // Collective. The share counts a fifth, because such a cell still takes up all its latent heat.
  void require_one_range_in_each_cell(const Expr& solidus) {
    constexpr double kWeight = 0.2;
    constexpr double kRounding = 1e-3;
    const auto& [given_latent, given_solidus, liquidus] = given_.melting.value();
    const Expr& latent = model_.melting.value().latent_heat.value.re;
    const Expr& own = given_solidus.value.re;
    const Expr squares =
        mean_of({given_latent.value.re * square(own), given_solidus.origin}, lumped_);
    const Expr harmless = kRounding * abs(solidus) + (liquidus.value.re - own) / 2;
    const Expr is_mixed =
        less(0, latent) * less(square(harmless), squares / latent - square(solidus));
    const double share = integral_of(select(is_mixed, latent, 0)) / integral_of(latent);
    refuse(
        given_solidus.origin, kWeight * share,
        fmt::format(
            "{:.3g}% of the latent heat lies in cells that hold two melting ranges, and would melt "
            "between them. Add points, or put the materials' edge on a face of the cells",
            100 * share));
  }

  // A cell that holds several materials melts as the one that has the latent heat.
  void average_materials() {
    // Lumping is costly, and a steady state does not depend on where the capacity lies.
    model_.cuts.has_averaged_materials =
        average(model_.capacity, stage_.is_stationary() ? solid_ : lumped_);
    tabulate_capacity();
    average(model_.source, lumped_, "power");
    if (!model_.melting || !average(model_.melting->latent_heat, lumped_)) return;
    const Expr& latent = model_.melting->latent_heat.value.re;
    for (Formula* end : {&model_.melting->solidus, &model_.melting->liquidus}) {
      if (end->value.re.is_constant()) continue;
      const Expr weighted = mean_of(
          {given_.melting.value().latent_heat.value.re * end->value.re, end->origin}, lumped_);
      const Expr mean = weighted / latent;
      const Expr& own = end->value.re;
      constexpr double kRounding = 1e-9;
      if (end == &model_.melting->solidus) require_one_range_in_each_cell(mean);
      end->value =
          select(less(0, latent) * less(kRounding * abs(mean), abs(mean - own)), mean, own);
    }
  }

  void add_powers() {
    for (const auto& [region, power] : given_.powers) {
      const Expr share = mean_of({region, power.origin}, lumped_, "material");
      // Rounding makes the volume the same on any number of ranks.
      int exponent = 0;
      const double digits = std::frexp(integral_of(share), &exponent);
      const double volume = std::ldexp(std::round(std::ldexp(digits, 36)), exponent - 36);
      if (!(volume > 0))
        throw InputError(power.origin +
                         ": the material has no volume in the part, so its power would be lost");
      model_.source.value = model_.source.value.re + share * (with_loads(power.value.re) / volume);
      model_.coupling =
          model_.coupling + share * (with_loads(integral_coupling(power.value.re) / volume));
    }
    model_.powers.clear();
  }

  void require_area(const Face& face, const SurfaceCells& cells) const {
    if (face.where && !(integral_of(cells.area) > 0))
      throw InputError(face.where->origin +
                       ": no part of the solid's surface lies there, or later surfaces take all of "
                       "it. The faces of the box are not part of that surface");
  }

  void average_box_face(int number) {
    if (given_.faces[number].is_insulated()) return;
    const int axis = number / 2;
    const Solid section = solid_.on_face(stage_.grid, number);
    model_.cuts.face_filling[number] =
        cells_.at_centre(section.shape.is_constant() ? section.shape : mean_of({1, ""}, section));
    Face& face = model_.faces[number];
    const Expr of_ambient = with_normal(weight_of_ambient(face), normal_of(number));
    for (Formula* formula : face.coefficients()) {
      const Expr given = with_normal(formula->value.re, normal_of(number));
      const double wall = (number % 2 == 0 ? stage_.grid.lower : stage_.grid.upper)[axis];
      const Expr weight = formula == &face.ambient ? with_coordinate(of_ambient, axis, wall) : 1;
      const Formula on_face{weight * with_coordinate(given, axis, wall), formula->origin};
      // Temperatures are means over the face, and the others amounts that only the solid receives.
      const bool is_amount = !face.temperature && formula != &face.ambient;
      const Expr mean = mean_of(on_face, is_amount ? lumped_.on_face(stage_.grid, number) : Solid{},
                                formula == &face.flux ? "power" : nullptr);
      const Expr total = mean_of({weight, formula->origin}, {});
      formula->value = mean.identity() == on_face.value.re.identity()
                           ? given
                           : select(total, mean / total, given);
    }
  }

  void average_solid_surface() {
    // The weight of each ambient comes after the coefficients.
    std::vector<std::vector<Expr>> coefficients;
    for (Face& face : std::span(model_.faces).subspan(kSurface)) {
      std::vector<Expr>& own = coefficients.emplace_back();
      const Expr weight = weight_of_ambient(face);
      for (const Formula* formula : face.coefficients())
        own.push_back(formula->value.re * (formula == &face.ambient ? weight : 1));
      own.push_back(weight);
    }
    Model with_cuts = given_;
    with_cuts.cuts = model_.cuts;
    const SurfaceMeans surface = average_surface(with_cuts, solid_, cells_, means_, coefficients);
    if (stage_.evolves()) model_.cuts.slowing = surface.slowing;
    for (int number = kSurface; const SurfaceMeans::Piece& piece : surface.pieces) {
      Face& face = model_.faces[number++];
      model_.cuts.surfaces.push_back(piece.cells);
      if (!face.is_insulated())
        require_little_lost(face.origin, piece.lost, piece.cells.area, "area");
      require_area(face, piece.cells);
      std::array<Expr, kAxes> tangent;
      for (int axis = 0; axis < kAxes; ++axis)
        tangent[axis] = Expr::apply(Op::kSqrt, max(1 - square(piece.cells.normal[axis]), 0));
      const auto sum_of = [&](const std::vector<SurfaceMeans::Term>& terms) {
        Expr sum = 0;
        bool averages = true;
        for (const auto& [mean, product] : terms)
          sum = sum +
                where_present(mean, where_present(mean_of_moving(product.moving, product.rest,
                                                                 face.origin, averages, tangent),
                                                  product.rest));
        return sum;
      };
      const Expr weight = sum_of(piece.coefficients.back());
      for (std::size_t i = 0; Formula * formula : face.coefficients()) {
        const Expr sum = sum_of(piece.coefficients[i++]);
        formula->value =
            formula == &face.ambient ? select(weight, sum / weight, formula->value.re) : sum;
      }
    }
  }

  const Model& given_;
  const Stage& stage_;
  PartMeans& means_;
  Domain* domain_;  // null while planning
  CellCoordinates cells_{stage_.grid, stage_.boundaries};
  Solid solid_;
  Solid lumped_;  // the same, for amounts that belong where they are in thermal contact
  Model model_ = given_;
  std::optional<Expr> filling_;
};

}  // namespace

Model averaged(const Model& model, const Stage& stage, PartMeans& means, Domain& domain) {
  return Averaging(model, stage, means, &domain).model();
}

Expr averaged_temperature(const Formula& formula, const Model& model, const Stage& stage,
                          PartMeans& means, Domain& domain) {
  return Averaging(model, stage, means, &domain).temperature(formula);
}

// Most outputs have no integrals, so the averaging begins only at the first call.
Integrals::CellMean cell_mean_of(const Model& model, const Stage& stage, Domain& domain) {
  struct Work {
    std::optional<PartMeans> means;
    std::optional<Averaging> averaging;
  };
  return [&model, &stage, &domain, work = std::make_shared<Work>()](const Expr& formula) {
    if (!work->averaging) {
      PartMeans& means = work->means.emplace(CellBoxes(stage.grid, periodic_axes(stage.boundaries)),
                                             domain.block());
      work->averaging.emplace(model, stage, means, &domain);
    }
    return work->averaging->cell_mean(formula);
  };
}

Model averaged_for_planning(const Model& model, const Stage& stage) {
  PartMeans means({stage.grid, periodic_axes(stage.boundaries)}, {.count = {0, 0, 0}});
  return Averaging(model, stage, means, nullptr).model();
}

}  // namespace quench::heat
