// Reads a deck of the heat equation: [heat], its boundary conditions and its initial state.
#include <fmt/format.h>

#include <algorithm>

#include "io/deck/equation_reader.hpp"
#include "io/deck/heat_sections.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/heat/core/problem.hpp"
#include "solvers/heat/outputs.hpp"

namespace quench::io {
namespace {

static_assert(heat::kSurface == BoundaryEntries::kSurface);

void check_integrals(const Formula& source, const Stage& stage) {
  const Expr& formula = source.value.re;
  if (!formula.uses().integrals) return;
  if (has_other_operators(formula)) {
    throw InputError(source.origin +
                     ": a source may hold no derivative of a field, even within integral() or "
                     "mean(). State the problem in [equations] instead");
  }
  if (stage.is_stationary() && integrates_fields(formula)) {
    throw InputError(fmt::format(
        "{}: the steady state of {} cannot follow an integral() or mean() of the fields. Evolve "
        "for a long duration instead",
        source.origin, stage.origin));
  }
}

class HeatReader final : public EquationReader {
 public:
  explicit HeatReader(Entry section) : section_(std::move(section)) {
    section_.allow_only({"conductivity", "capacity", "source", "solid", "latent_heat",
                         "melting_range", "absolute_zero", "materials", "contacts"});
  }

  // A parameter hides any name but those of the state's fields.
  void count_fields(const std::function<Scope(Names)>& scope_with) override {
    fields_ = scope_with(heat::fields()).fields();
    for (int id = 0; id < heat::kDeckFields; ++id)
      fields_.emplace(heat::kFieldNames[id], Expr::variable(id));
  }
  [[nodiscard]] Names fields() const override { return fields_; }
  [[nodiscard]] OutputDefaults output_defaults() const override { return {{"T"}, "T"}; }
  [[nodiscard]] StageRules stage_rules() const override {
    return {.solve = "steady_state", .complex = false, .has_order = false};
  }
  [[nodiscard]] std::shared_ptr<Problem> problem() const override { return problem_; }
  BoundaryEntries& boundary_entries() override { return faces_; }

  void read_stage(const Entry& stage, const Scope& scope) override {
    const Stage& own = problem_->stages.back();
    heat::Model model;
    read_heat_materials(section_, scope, own, model);
    for (const Formula& formula : model.volume_formulas()) check_integrals(formula, own);
    model.absolute_zero = scope.number(section_.get("absolute_zero", 0));
    model.has_absolute_zero = section_.find("absolute_zero").has_value();
    read_heat_faces(faces_, scope, own, model);
    model.method = static_cast<heat::Method>(
        stage.get("method", "rkl2").choice({"rkl2", "euler", "implicit"}));
    if (!stage.find("method") && !stage.find("dt")) model.method = heat::Method::kCheaper;
    if (const auto dt = stage.find("dt")) model.dt_origin = dt->origin();
    check_field_keys(stage.section("apply"), {}, model);
    problem_->add_model(std::move(model));
  }

  void read_initial(const Entry& initial, const Scope& scope,
                    std::optional<InitialFile>& file) override {
    check_field_keys(initial, {"file", "time"}, problem_->models.front());
    heat::prepare_outputs(*problem_);
    for (int id = 0; id < heat::kDeckFields; ++id) {
      const std::string name = heat::kFieldNames[id];
      if (!initial.find("file") && id != heat::kPeakTemperature) initial.note_default(name, 0);
      if (const auto entry = initial.find(name)) {
        if (file && id == heat::kTemperature) entry->fail("give either T or file, not both");
        problem_->initial[name] = scope.formula(*entry, kOfSpaceAndTime);
      } else if (file) {
        const std::optional<ArrayForm> form = file->find(name);
        if (form && form->complex)
          initial.require("file").fail(fmt::format("/{} is complex", name));
        if (form || id == heat::kTemperature) {
          problem_->initial[name] = file->open(name, Extension::kConserve, kSolidMaskDataset);
        }
      }
    }
    const std::string of_faces = heat::kFieldNames[heat::kFacePeak];
    if (problem_->keeps_face_peak && file && !initial.find("T_peak") && file->find(of_faces))
      problem_->initial[of_faces] = file->open(of_faces, Extension::kConserve, kSolidMaskDataset);
  }

 private:
  static void check_field_keys(const Entry& table, std::vector<std::string> others,
                               const heat::Model& model) {
    others.insert(others.begin(), heat::kFieldNames.begin(),
                  heat::kFieldNames.begin() + heat::kDeckFields);
    table.allow_only(others);
    const std::optional<Entry> liquid = table.find(heat::kFieldNames[heat::kLiquidFraction]);
    if (liquid && !model.melting) liquid->fail("this needs heat.melting_range");
  }

  Names fields_;
  Entry section_;
  BoundaryEntries faces_{{"insulated", "periodic"}, "{ temperature = 20 }", /*has_surface=*/true};
  std::shared_ptr<heat::HeatProblem> problem_ = std::make_shared<heat::HeatProblem>();
};

}  // namespace

std::unique_ptr<EquationReader> make_heat_reader(const Entry& section) {
  return std::make_unique<HeatReader>(section);
}

}  // namespace quench::io
