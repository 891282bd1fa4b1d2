// Reads a deck of the heat equation: [heat], its boundary conditions and its initial state.
#include <fmt/format.h>

#include <algorithm>

#include "io/deck/equation_reader.hpp"
#include "solvers/heat/problem.hpp"

namespace quench::io {
namespace {

constexpr Allowed kOfAnything{.complex = false};
constexpr Allowed kOfSpaceAndFields{.time = false, .complex = false};
constexpr Allowed kOfSpace{.time = false, .fields = false, .complex = false};

heat::Face read_face(const Entry& entry, const Scope& scope) {
  heat::Face face;
  if (!entry.node().is_table()) return face;
  entry.allow_only({"temperature", "flux", "convection", "emissivity", "ambient"});
  face.origin = entry.origin();
  if (const auto temperature = entry.find("temperature")) {
    if (entry.members().size() > 1)
      temperature->fail("a face with a given temperature takes no other key");
    face.temperature = scope.formula(*temperature, kOfSpaceAndTime);
    return face;
  }
  const std::optional<Entry> exchange =
      entry.find(entry.find("convection") ? "convection" : "emissivity");
  const std::optional<Entry> ambient = entry.find("ambient");
  if (exchange && !ambient)
    exchange->fail("this needs 'ambient', the temperature of the surroundings");
  if (ambient && !exchange) ambient->fail("this needs 'convection' or 'emissivity' beside it");
  face.flux = scope.formula(entry.get("flux", 0), kOfAnything);
  face.convection = scope.formula(entry.get("convection", 0), kOfAnything);
  face.emissivity = scope.formula(entry.get("emissivity", 0), kOfAnything);
  face.ambient = scope.formula(entry.get("ambient", 0), kOfAnything);
  return face;
}

// Every formula of a stage that could name a field.
std::vector<Formula> formulas_of(const Stage& stage, const heat::Model& model) {
  std::vector<Formula> all = stage.observables.formulas(1);
  std::ranges::copy(model.formulas(), std::back_inserter(all));
  for (const Probe& probe : stage.observables.probes) all.push_back(probe.formula);
  for (const OutputView& view : stage.observables.views) {
    for (const NamedFormula& field : view.fields) all.push_back(field.formula);
  }
  for (const NamedFormula& change : stage.apply) all.push_back(change.formula);
  return all;
}

static_assert(heat::kSurface == BoundaryEntries::kSurface);

class HeatReader final : public EquationReader {
 public:
  explicit HeatReader(Entry section) : section_(std::move(section)) {
    section_.allow_only({"conductivity", "capacity", "source", "solid", "latent_heat",
                         "melting_range", "absolute_zero"});
  }

  [[nodiscard]] Names fields() const override { return heat::fields(); }
  [[nodiscard]] OutputDefaults output_defaults() const override { return {{"T"}, "T"}; }
  [[nodiscard]] StageRules stage_rules() const override {
    return {.solve = "steady_state", .complex = false, .has_order = false};
  }
  [[nodiscard]] std::shared_ptr<Problem> problem() const override { return problem_; }
  BoundaryEntries& boundary_entries() override { return faces_; }

  void read_stage(const Entry& stage, const Scope& scope) override {
    heat::Model model;
    read_conductivity(scope, model);
    model.capacity = scope.formula(section_.get("capacity", 1), kOfSpaceAndFields);
    model.source = scope.formula(section_.get("source", 0), kOfAnything);
    if (const auto solid = section_.find("solid")) model.solid = scope.formula(*solid, kOfSpace);
    model.melting = read_melting(scope);
    model.absolute_zero = scope.number(section_.get("absolute_zero", 0));
    for (int face = 0; face < heat::kFaces; ++face)
      model.faces[face] = read_face(faces_.of(face), scope);
    model.method = static_cast<heat::Method>(
        stage.get("method", "rkl2").choice({"rkl2", "euler", "implicit"}));
    if (!stage.find("method") && !stage.find("dt")) model.method = heat::Method::kCheaper;
    if (const auto dt = stage.find("dt")) model.dt_origin = dt->origin();
    check_field_keys(stage.section("apply"), {});

    problem_->add_model(std::move(model));
  }

  void read_initial(const Entry& initial, const Scope& scope,
                    std::optional<InitialFile>& file) override {
    check_field_keys(initial, {"file", "time"});
    for (std::size_t i = 0; i < problem_->stages.size(); ++i) {
      for (const Formula& formula : formulas_of(problem_->stages[i], problem_->models[i])) {
        problem_->keeps_peak |=
            heat::uses(formula.value.re + formula.value.im, heat::kPeakTemperature);
      }
    }
    for (std::size_t id = 0; id < heat::kFieldNames.size(); ++id) {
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
          problem_->initial[name] = file->open(name, Extension::kClamp, kSolidMaskDataset);
        }
      }
    }
  }

 private:
  void check_field_keys(const Entry& table, std::vector<std::string> others) const {
    others.insert(others.begin(), heat::kFieldNames.begin(), heat::kFieldNames.end());
    table.allow_only(others);
    const std::optional<Entry> liquid = table.find(heat::kFieldNames[heat::kLiquidFraction]);
    if (liquid && !section_.find("melting_range")) liquid->fail("this needs heat.melting_range");
  }

  void read_conductivity(const Scope& scope, heat::Model& model) const {
    const Entry conductivity = section_.require("conductivity");
    const std::vector<Entry> items = conductivity.items();
    const int dimensions = problem_->dimensions;
    model.is_isotropic = !conductivity.node().is_array();
    if (!model.is_isotropic && std::ssize(items) != dimensions) {
      conductivity.fail(
          fmt::format("expected one value, or one for each axis of the {}D grid", dimensions));
    }
    for (int axis = 0; axis < dimensions; ++axis) {
      model.conductivity[axis] = model.is_isotropic && axis > 0
                                     ? model.conductivity[0]
                                     : scope.formula(items[axis], kOfAnything);
    }
  }

  [[nodiscard]] std::optional<heat::Melting> read_melting(const Scope& scope) const {
    const std::optional<Entry> range = section_.find("melting_range");
    if (!range) {
      if (const auto latent = section_.find("latent_heat"))
        latent->fail("this needs 'melting_range' beside it");
      return std::nullopt;
    }
    const std::vector<Entry> ends = range->items();
    if (ends.size() != 2) range->fail("expected [solidus, liquidus]; the two may be equal");
    return heat::Melting{scope.formula(section_.get("latent_heat", 0), kOfSpace),
                         scope.formula(ends[0], kOfSpace), scope.formula(ends[1], kOfSpace)};
  }

  Entry section_;
  BoundaryEntries faces_{{"insulated", "periodic"}, "{ temperature = 20 }", /*has_surface=*/true};
  std::shared_ptr<heat::HeatProblem> problem_ = std::make_shared<heat::HeatProblem>();
};

}  // namespace

std::unique_ptr<EquationReader> make_heat_reader(const Entry& section) {
  return std::make_unique<HeatReader>(section);
}

}  // namespace quench::io
