#include "solvers/heat/averaging/averaging.hpp"

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <memory>

#include "solvers/base/errors.hpp"
#include "solvers/heat/averaging/face_conductivity.hpp"
#include "solvers/heat/averaging/formula_means.hpp"
#include "solvers/heat/averaging/slanted_edges.hpp"
#include "solvers/heat/averaging/staircase.hpp"
#include "solvers/heat/averaging/stretched_faces.hpp"
#include "solvers/heat/averaging/surface_means.hpp"
#include "solvers/heat/core/capacity_laws.hpp"
#include "solvers/heat/core/integral_coupling.hpp"

namespace quench::heat {

namespace {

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

class Averaging {
 public:
  Averaging(const Model& model, const Stage& stage, PartMeans& means, Domain* domain)
      : given_(model), stage_(stage), means_(means), formulas_(model, stage, means, domain) {}

  Model model() && {
    means_.begin_stage();
    model_.cuts.volume_fraction = cells_.at_centre(formulas_.volume_fraction());
    model_.integrals = Integrals(stage_.grid, given_.inside());
    const auto& [source, origin] = given_.source;
    model_.source.value = with_loads(source.re);
    model_.coupling =
        formulas_.mean_of({with_loads(integral_coupling(source.re)), origin}, lumped_);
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
      model_.integrands.push_back(formulas_.integrand_of(column, formulas_.volume_fraction()));
    return std::move(model_);
  }

 private:
  Expr with_loads(const Expr& source) {
    return model_.integrals(source, std::bind_front(&FormulaMeans::cell_mean, &formulas_));
  }

  void tabulate_capacity() {
    std::optional<CapacityLaws> laws = capacity_laws(given_);
    if (!laws) return;
    for (const Expr& amount : laws->amounts)
      laws->table.amounts.push_back(formulas_.mean_of({amount, given_.capacity.origin}, lumped_));
    model_.capacity_table = std::move(laws->table);
  }

  // Collective. Refuses cells in which two materials melt at different temperatures. Their share of
  // the latent heat counts only a fifth, because such a cell still takes up all of that heat.
  void require_one_range_in_each_cell(const Expr& solidus) {
    constexpr double kWeight = 0.2;
    constexpr double kRounding = 1e-3;
    const auto& [given_latent, given_solidus, liquidus] = given_.melting.value();
    const Expr& latent = model_.melting.value().latent_heat.value.re;
    const Expr& own = given_solidus.value.re;
    const Expr squares =
        formulas_.mean_of({given_latent.value.re * square(own), given_solidus.origin}, lumped_);
    const Expr harmless = kRounding * abs(solidus) + (liquidus.value.re - own) / 2;
    const Expr is_mixed =
        less(0, latent) * less(square(harmless), squares / latent - square(solidus));
    const double share =
        formulas_.integral_of(select(is_mixed, latent, 0)) / formulas_.integral_of(latent);
    formulas_.refuse(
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
        formulas_.average(model_.capacity, stage_.is_stationary() ? solid_ : lumped_);
    tabulate_capacity();
    formulas_.average(model_.source, lumped_, "power");
    if (!model_.melting || !formulas_.average(model_.melting->latent_heat, lumped_)) return;
    const Expr& latent = model_.melting->latent_heat.value.re;
    for (Formula* end : {&model_.melting->solidus, &model_.melting->liquidus}) {
      if (end->value.re.is_constant()) continue;
      const Expr weighted = formulas_.mean_of(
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
      const Expr share = formulas_.mean_of({region, power.origin}, lumped_, "material");
      // The volume's last bits depend on the order of the sum. They are rounded away, so that any
      // number of ranks gets the same source.
      int exponent = 0;
      const double digits = std::frexp(formulas_.integral_of(share), &exponent);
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
    if (face.where && !(formulas_.integral_of(cells.area) > 0))
      throw InputError(face.where->origin +
                       ": no part of the solid's surface lies there, or later surfaces take all of "
                       "it. The faces of the box are not part of that surface");
  }

  void average_box_face(int number) {
    if (given_.faces[number].is_insulated()) return;
    const int axis = number / 2;
    const Solid section = solid_.on_face(stage_.grid, number);
    model_.cuts.area_fraction[number] = cells_.at_centre(
        section.shape.is_constant() ? section.shape : formulas_.mean_of({1, ""}, section));
    Face& face = model_.faces[number];
    const Expr of_ambient = with_normal(weight_of_ambient(face), normal_of(number));
    for (Formula* formula : face.coefficients()) {
      const Expr given = with_normal(formula->value.re, normal_of(number));
      const double wall = (number % 2 == 0 ? stage_.grid.lower : stage_.grid.upper)[axis];
      const Expr weight = formula == &face.ambient ? with_coordinate(of_ambient, axis, wall) : 1;
      const Formula on_face{weight * with_coordinate(given, axis, wall), formula->origin};
      // Temperatures are means over the face, and the others amounts that only the solid receives.
      const bool is_amount = !face.temperature && formula != &face.ambient;
      const Expr mean =
          formulas_.mean_of(on_face, is_amount ? lumped_.on_face(stage_.grid, number) : Solid{},
                            formula == &face.flux ? "power" : nullptr);
      const Expr total = formulas_.mean_of({weight, formula->origin}, {});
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
    if (stage_.evolves()) model_.cuts.mass_scaling = surface.mass_scaling;
    for (int number = kSurface; const SurfaceMeans::Piece& piece : surface.pieces) {
      Face& face = model_.faces[number++];
      model_.cuts.surfaces.push_back(piece.cells);
      if (!face.is_insulated())
        formulas_.require_little_lost(face.origin, piece.lost, piece.cells.area, "area");
      require_area(face, piece.cells);
      std::array<Expr, kAxes> tangent;
      for (int axis = 0; axis < kAxes; ++axis)
        tangent[axis] = Expr::apply(Op::kSqrt, max(1 - square(piece.cells.normal[axis]), 0));
      const auto sum_of = [&](const std::vector<SurfaceMeans::Term>& terms) {
        Expr sum = 0;
        bool averages = true;
        for (const auto& [mean, product] : terms)
          sum = sum + where_present(mean, where_present(formulas_.mean_of_moving(
                                                            product.moving, product.rest,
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
  FormulaMeans formulas_;
  CellCoordinates cells_{stage_.grid, stage_.boundaries};
  const Solid& solid_ = formulas_.solid();
  const Solid& lumped_ = formulas_.lumped();
  Model model_ = given_;
};

}  // namespace

Model averaged(const Model& model, const Stage& stage, PartMeans& means, Domain& domain) {
  return Averaging(model, stage, means, &domain).model();
}

Expr averaged_temperature(const Formula& formula, const Model& model, const Stage& stage,
                          PartMeans& means, Domain& domain) {
  return FormulaMeans(model, stage, means, &domain).temperature(formula);
}

// Most outputs have no integrals, so the averaging begins only at the first call.
Integrals::CellMean cell_mean_of(const Model& model, const Stage& stage, Domain& domain) {
  struct Work {
    std::optional<PartMeans> means;
    std::optional<FormulaMeans> formulas;
  };
  return [&model, &stage, &domain, work = std::make_shared<Work>()](const Expr& formula) {
    if (!work->formulas) {
      PartMeans& means = work->means.emplace(CellBoxes(stage.grid, periodic_axes(stage.boundaries)),
                                             domain.block());
      work->formulas.emplace(model, stage, means, &domain);
    }
    return work->formulas->cell_mean(formula);
  };
}

Model averaged_for_planning(const Model& model, const Stage& stage) {
  PartMeans means({stage.grid, periodic_axes(stage.boundaries)}, {.count = {0, 0, 0}});
  return Averaging(model, stage, means, nullptr).model();
}

}  // namespace quench::heat
