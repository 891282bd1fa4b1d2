// Reads [equations], in which a deck states its own fields and their rates of change.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "io/deck/equation_reader.hpp"
#include "io/deck/equations_faces.hpp"
#include "io/hdf5/resampling_check.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/equations/problem.hpp"

namespace quench::io {
namespace {

using equations::Unknown;

class UserEquationsReader final : public EquationReader {
 public:
  explicit UserEquationsReader(Entry section) : section_(std::move(section)) {
    for (const Entry& rate : section_.members()) {
      rate.require_identifier();
      // These names are keys of [initial], or the solid mask in a state file.
      const bool is_taken =
          rate.name() == "file" || rate.name() == "time" || rate.name() == kSolidMaskDataset;
      if (is_taken || Scope::is_reserved(rate.name()))
        rate.fail(fmt::format("the name '{}' is reserved", rate.name()));
      if (problem_->fields() == equations::kMaxFields)
        rate.fail(fmt::format("a deck may have at most {} fields", equations::kMaxFields));
      problem_->unknowns.push_back({rate.name()});
      names_.push_back(rate.name());
    }
    if (names_.empty())
      section_.fail("expected a field and its rate, such as u = \"laplacian(u)\"");
  }

  [[nodiscard]] Names fields() const override {
    Names all;
    for (int number = 0; const Unknown& field : problem_->unknowns)
      all[field.name] = equations::field_value(number++, field.is_complex(problem_->stages.size()));
    return all;
  }
  [[nodiscard]] OutputDefaults output_defaults() const override { return {names_, names_.front()}; }
  [[nodiscard]] StageRules stage_rules() const override {
    return {.solve = std::nullopt, .complex = true};
  }
  [[nodiscard]] std::shared_ptr<Problem> problem() const override { return problem_; }
  BoundaryEntries& boundary_entries() override { return faces_; }

  void read_stage(const Entry& entry, const Scope& scope) override {
    const Stage& stage = problem_->stages.back();
    stage_ = problem_->stages.size() - 1;
    entry.section("apply").allow_only(names_);
    for (const auto& [name, formula] : stage.apply) track_complex(name, formula);

    equations::Model model{.order = read_order(entry, scope)};
    for (const std::string& name : names_)
      model.rates.push_back(
          track_complex(name, scope.formula(section_.require(name), kWithOperators)));
    const Entry method = entry.get("method", "stencil");
    model.method = static_cast<equations::Method>(method.choice({"stencil", "spectral"}));
    model.requests.resize(names_.size());
    for (int face = 0; face < kBoxFaces; ++face) {
      const Entry& wall = faces_.of(face);
      if (stage.boundaries[face / 2] == Boundary::kPeriodic) continue;
      read_wall(wall, face, scope, model);
    }
    // A field that turns out to be complex may yet give another's rate its flux.
    model.walls.resize(names_.size());
    if (now_complex_.empty()) settle_walls(stage, scope, model);
    problem_->models.push_back(std::move(model));
  }

  void read_initial(const Entry& initial, const Scope& scope,
                    std::optional<InitialFile>& file) override {
    std::vector<std::string> keys = names_;
    keys.insert(keys.end(), {"file", "time"});
    initial.allow_only(keys);
    stage_ = 0;
    for (Unknown& field : problem_->unknowns) {
      problem_->initial[field.name] =
          track_complex(field.name, scope.formula(initial.get(field.name, 0), {.fields = false}));
      if (!file) continue;
      const std::optional<Entry> entry = initial.find(field.name);
      const std::optional<ArrayForm> form = file->find(field.name);
      if (form && entry) entry->fail(fmt::format("give either {} or file, not both", field.name));
      if (entry) continue;
      problem_->initial[field.name] = file->open(field.name, Extension::kClamp);
      if (form && form->complex) make_complex(field.name);
    }
    if (file) require_resolved(file->opened());
  }

  bool start_over() override {
    if (now_complex_.empty()) return false;
    for (const auto& [name, stage] : std::exchange(now_complex_, {}))
      unknown(name).first_complex_stage = stage;
    problem_->stages.clear();
    problem_->models.clear();
    faces_.clear();
    return true;
  }

 private:
  void require_resolved(std::span<const StoredArray> initial) const {
    const Checks& checks = problem_->stages.front().checks;
    if (!checks[Check::kSampling]) return;
    const std::optional<Finding> aliasing = aliasing_of_fields(initial);
    if (aliasing && checks.is_exceeded(Check::kSampling, aliasing->value))
      throw InputError(checks.message(initial.front().origin, *aliasing));
  }

  Unknown& unknown(const std::string& name) {
    return *std::ranges::find(problem_->unknowns, name, &Unknown::name);
  }

  void make_complex(const std::string& name) {
    if (unknown(name).is_complex(stage_)) return;
    std::size_t& first = now_complex_.try_emplace(name, stage_).first->second;
    first = std::min(first, stage_);
  }

  // Marks the field as complex if this formula, which feeds it, is complex. Returns the formula.
  Formula track_complex(const std::string& name, Formula formula) {
    if (!formula.value.im.is(0)) make_complex(name);
    return formula;
  }

  void read_wall(const Entry& wall, int face, const Scope& scope, equations::Model& model) {
    const std::vector<equations::WallRequest> requests = read_wall_requests(wall, names_, scope);
    for (std::size_t field = 0; field < names_.size(); ++field) {
      const equations::WallRequest& request = model.requests[field][face] = requests[field];
      for (const std::optional<Formula>& given : {request.value, request.gradient, request.flux}) {
        if (given) model.wall_formulas.emplace_back(face, track_complex(names_[field], *given));
      }
    }
  }

  void settle_walls(const Stage& stage, const Scope& scope, equations::Model& model) const {
    const bool is_spectral = model.method == equations::Method::kSpectral;
    const auto settle = [&] {
      model.walls =
          equations::settle_walls(stage, is_spectral, names_, model.rates, model.requests);
    };
    settle();
    std::optional<Scope> literal;
    for (std::size_t field = 0; field < names_.size(); ++field) {
      if (!sets_flux(model.walls[field], model.requests[field])) continue;
      if (!literal) literal = scope.without_chain_rule();
      const Value written = literal->formula(section_.require(names_[field]), kWithOperators).value;
      Value& rate = model.rates[field].value;
      rate.re = equations::with_every_divergence(rate.re, written.re);
      rate.im = equations::with_every_divergence(rate.im, written.im);
    }
    if (literal) settle();
    if (is_spectral) equations::require_walls_of_series(stage, names_, model.walls, model.requests);
  }

  Entry section_;
  std::vector<std::string> names_;
  std::size_t stage_ = 0;  // the stage whose formulas are being read
  // The fields that this reading took for real but found complex, each with the first such stage.
  std::map<std::string, std::size_t> now_complex_;
  BoundaryEntries faces_{{"periodic", "insulated", "closed", "open"}, "{ u = { value = 1 } }"};
  std::shared_ptr<equations::EquationsProblem> problem_ =
      std::make_shared<equations::EquationsProblem>();
};

}  // namespace

std::unique_ptr<EquationReader> make_equations_reader(const Entry& section) {
  return std::make_unique<UserEquationsReader>(section);
}

}  // namespace quench::io
