#include <fmt/core.h>

#include "io/deck/boundary_entries.hpp"
#include "io/deck/equation_reader.hpp"
#include "io/hdf5/array_file.hpp"
#include "solvers/errors.hpp"
#include "solvers/gpe/problem.hpp"

namespace quench::io {
namespace {

// The solver finds any zero state, but a plain 0 need not wait for it.
void refuse_zero(const Formula& psi) {
  if (psi.value.re.is(0) && psi.value.im.is(0))
    throw InputError(psi.origin + " is zero everywhere");
}

class GpeReader final : public EquationReader {
 public:
  explicit GpeReader(Entry section) : section_(std::move(section)) {
    section_.allow_only({"potential", "g", "norm", "mass", "rotation"});
  }

  [[nodiscard]] std::map<std::string, formula::Value> fields() const override {
    return gpe::fields();
  }
  [[nodiscard]] OutputDefaults output_defaults() const override {
    return {{"density", "phase"}, "density", {"phase"}};
  }
  [[nodiscard]] StageRules stage_rules() const override {
    return {.solve = StageKind::kGroundState, .chooses_steps = false, .complex = true};
  }
  [[nodiscard]] std::shared_ptr<Problem> problem() const override { return problem_; }

  void read_boundaries(const Entry& table) override {
    faces_.update(table, problem_->grid);
    boundaries_ = faces_.kinds(Boundary::kPeriodic, [](const Entry& face) {
      return static_cast<Boundary>(face.choice({"periodic", "wall"}));
    });
  }

  void read_stage(const Entry& stage, const Scope& scope) override {
    problem_->stages.back().boundaries = boundaries_;
    if (const auto method = stage.find("method")) method->require_word("split_step");
    stage.section("apply").allow_only({"psi"});
    for (const NamedFormula& change : problem_->stages.back().apply) refuse_zero(change.formula);
    const Allowed of_space_and_time{.fields = false, .complex = false};
    const Allowed of_time{.position = false, .fields = false, .complex = false};
    const gpe::Model model{.potential = coefficient("potential", scope, of_space_and_time),
                           .g = coefficient("g", scope, of_space_and_time),
                           .rotation = coefficient("rotation", scope, of_time),
                           .mass = positive_or_one("mass", scope),
                           .norm = positive_or_one("norm", scope)};
    if (!model.rotation.value.re.is(0)) check_rotation(section_.require("rotation"));
    problem_->models.push_back(model);
  }

  void read_initial(const Entry& initial, const Scope& scope,
                    const std::optional<std::filesystem::path>& file) override {
    initial.allow_only({"psi", "file", "time", "normalize"});
    const std::optional<Entry> psi = initial.find("psi");
    if (psi && file) psi->fail("give either psi or file, not both");
    if (psi) {
      refuse_zero(problem_->initial.psi.emplace<Formula>(scope.formula(*psi, {.fields = false})));
    } else if (file) {
      problem_->initial.psi = open_array_file({*file, "psi", initial.require("file").origin()},
                                              problem_->grid, Quantity::kWave);
    } else if (!initial.find("file") && !problem_->stages.front().is_solve()) {
      initial.fail("a run that does not begin with a ground state needs 'psi' or 'file' here");
    }
    const std::optional<Entry> normalize = initial.find("normalize");
    if (!normalize || normalize->boolean() || !problem_->has_initial_state()) {
      problem_->initial.norm = positive_or_one("norm", scope);
    }
  }

 private:
  [[nodiscard]] Formula coefficient(const std::string& key, const Scope& scope,
                                    const Allowed& allowed) const {
    const std::optional<Entry> entry = section_.find(key);
    return entry ? scope.formula(*entry, allowed) : Formula{};
  }

  [[nodiscard]] double positive_or_one(const std::string& key, const Scope& scope) const {
    const std::optional<Entry> entry = section_.find(key);
    return entry ? scope.positive(*entry) : 1;
  }

  void check_rotation(const Entry& rotation) const {
    if (problem_->grid.dimensions < 2) rotation.fail("rotation about z needs a 2D or 3D grid");
    for (int axis = 0; axis < 2; ++axis) {
      if (problem_->stages.back().boundaries[axis] != Boundary::kWall) continue;
      rotation.fail(
          fmt::format("rotation needs periodic x and y, but {} has walls; build the wall "
                      "into the potential instead",
                      kAxisNames[axis]));
    }
  }

  Entry section_;
  BoundaryEntries faces_;
  Boundaries boundaries_{};
  std::shared_ptr<gpe::GpeProblem> problem_ = std::make_shared<gpe::GpeProblem>();
};

}  // namespace

std::unique_ptr<EquationReader> make_gpe_reader(const Entry& section) {
  return std::make_unique<GpeReader>(section);
}

}  // namespace quench::io
