// Reads a deck of the Gross-Pitaevskii equation, apart from the terms, which gpe_model.cpp reads.
#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "io/deck/equation_reader.hpp"
#include "io/deck/gpe_model.hpp"
#include "io/deck/gpe_search.hpp"
#include "io/hdf5/resampling_check.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/gpe/core/nonlocal_kernel.hpp"
#include "solvers/gpe/evolution/propagator_reach.hpp"
#include "solvers/gpe/inner_units.hpp"
#include "solvers/gpe/modes/modes_stage.hpp"
#include "solvers/gpe/problem.hpp"

namespace quench::io {
namespace {

constexpr double kPlanck = 6.62607015e-34;

class GpeReader final : public EquationReader {
 public:
  explicit GpeReader(Entry section) : section_(std::move(section)) {
    section_.allow_only({"potential", "g", "norm", "mass", "units", "rotation", "frame_velocity",
                         "extra_energy", "loss", "dipolar", "nonlocal", "components", "coupling",
                         "spin_exchange", "magnetization", "damping", "chemical_potential",
                         "temperature", "cutoff"});
    if (section_.get("units", "natural").choice({"natural", "si"}) == 1)
      hbar_ = kPlanck / (2 * std::numbers::pi);
  }

  void count_fields(const std::function<Scope(Names)>& scope_with) override {
    section_.note_default("components", 1);
    const std::optional<Entry> components = section_.find("components");
    if (!components) return;
    Names all = gpe::fields(gpe::kMaxComponents);
    all.merge(gpe::fields(1));
    problem_->components =
        static_cast<int>(scope_with(all).whole(*components, 1, gpe::kMaxComponents));
  }
  [[nodiscard]] Names fields() const override { return gpe::fields(problem_->components); }
  [[nodiscard]] Conventions conventions() const override { return {hbar_, gpe::in_terms_of_psi}; }

  [[nodiscard]] OutputDefaults output_defaults() const override {
    OutputDefaults defaults{{}, "density", names_of("phase")};
    for (int a = 0; a < problem_->components; ++a)
      defaults.snapshot_fields.insert(defaults.snapshot_fields.end(),
                                      {names_of("density")[a], defaults.angles[a]});
    return defaults;
  }
  [[nodiscard]] StageRules stage_rules() const override {
    return {.solve = "ground_state",
            .complex = true,
            .solve_keys = {"symmetry", "starts"},
            .most_modes = gpe::kMostModes};
  }
  [[nodiscard]] std::shared_ptr<Problem> problem() const override { return problem_; }
  BoundaryEntries& boundary_entries() override { return faces_; }

  void read_stage(const Entry& entry, const Scope& scope) override {
    const Stage& stage = problem_->stages.back();
    entry.section("apply").allow_only(names_of("psi"));
    const Entry method = entry.get("method", "split_step");
    const auto choice = method.choice({"split_step", "split_step4", "stencil", "local_split_step"});
    const bool is_local = choice == 3;
    gpe::Model model =
        read_gpe_model(section_, scope, problem_->components, stage,
                       is_local ? gpe::Method::kSplitStep : static_cast<gpe::Method>(choice));
    model.hbar = hbar_;
    model.order = read_order(entry, scope);
    model.noise_key = scope.stream_of(entry);
    if (stage.relaxes()) model.search = read_search(entry, scope, stage.grid, model);
    if (stage.relaxes() && model.has_nonlocal())
      model.search.roton =
          gpe::roton_wavenumber(frozen(model.nonlocal.value.re, stage.clock_at(0)), stage.grid);
    if (stage.finds_modes()) gpe::require_modes(stage, model);
    require_method_suits(method, model, is_local);
    if (is_local) model.halo = gpe::halo_of_local_steps(stage, model, problem_->precision);
    if (problem_->components == 1 && !stage.apply.empty() && !model.is_stochastic())
      refuse_zero(stage.apply.front().formula);
    problem_->models.push_back(std::move(model));
  }

  void read_initial(const Entry& initial, const Scope& scope,
                    std::optional<InitialFile>& file) override {
    std::vector<std::string> keys = names_of("psi");
    const bool has_formula =
        std::ranges::any_of(keys, [&](const auto& key) { return initial.find(key).has_value(); });
    keys.insert(keys.end(), {"file", "time", "normalize"});
    initial.allow_only(keys);
    if (has_formula || file) {
      read_components(initial, scope, file);
    } else if (!initial.find("file") && !problem_->stages.front().relaxes()) {
      initial.fail(fmt::format(
          "a run that does not begin with a ground state needs '{}' or 'file' here", keys.front()));
    }
    trace_starts(*problem_, has_formula || initial.find("file"));
    if (initial.get("normalize", true).boolean() && !problem_->initial.empty())
      problem_->initial_norms = read_norms(section_, scope, problem_->components);
    if (hbar_ != 1 && problem_->precision == Precision::kSingle)
      gpe::change_to_inner_units(*problem_);
  }

 private:
  [[nodiscard]] std::vector<std::string> names_of(const std::string& field) const {
    std::vector<std::string> names(problem_->components);
    for (int a = 0; a < problem_->components; ++a)
      names[a] = gpe::component_name(field, a, problem_->components);
    return names;
  }

  static void require_method_suits(const Entry& method, const gpe::Model& model, bool is_local) {
    if (model.method == gpe::Method::kSplitStep4 && !model.damping.value.is(0)) {
      method.fail(
          "\"split_step4\" steps backwards in time, which gpe.damping and noise do not allow; "
          "use \"split_step\"");
    }
    if (!is_local && model.method != gpe::Method::kStencil) return;
    if (!model.has_long_range() && !model.cutoff) return;
    const char* term =
        model.is_stochastic() ? "gpe.temperature, with its gpe.cutoff," : "gpe.cutoff";
    if (model.has_long_range()) term = model.dipolar ? "gpe.dipolar" : "gpe.nonlocal";
    method.fail(fmt::format(
        R"({} {}; use "split_step")", term,
        is_local ? R"(acts across the whole grid, and "local_split_step" takes only local terms)"
                 : R"(needs an FFT, which "stencil" does not take)"));
  }

  // The solver finds any zero state, but a plain 0 need not wait for it.
  static void refuse_zero(const Formula& psi) {
    if (psi.value.is(0)) throw InputError(psi.origin + " is zero everywhere");
  }

  // Reads each component's initial state. A formula may supply a component that the file lacks.
  void read_components(const Entry& initial, const Scope& scope, std::optional<InitialFile>& file) {
    auto& sources = problem_->initial;
    bool reads_file = false;
    for (const std::string& name : names_of("psi")) {
      const std::optional<Entry> psi = initial.find(name);
      const bool is_stored = file && (problem_->components == 1 || file->find(name));
      if (psi && is_stored) psi->fail(fmt::format("give either {} or file, not both", name));
      reads_file |= is_stored;
      if (is_stored) {
        sources.emplace(name, file->open(name, Extension::kZero));
      } else {
        sources.emplace(name, scope.formula(initial.get(name, 0), {.fields = false}));
      }
    }
    if (file && !reads_file)
      file->open(names_of("psi").front(), Extension::kZero);  // throws, naming the missing dataset
    if (file) require_whole_cloud(file->opened(), problem_->stages.front());
    if (sources.size() == 1 && !file && !problem_->models.front().is_stochastic())
      refuse_zero(std::get<Formula>(sources.begin()->second));
  }

  Entry section_;
  double hbar_ = 1;
  BoundaryEntries faces_{std::vector<std::string>{"periodic", "wall"}};
  std::shared_ptr<gpe::GpeProblem> problem_ = std::make_shared<gpe::GpeProblem>();
};

}  // namespace

std::unique_ptr<EquationReader> make_gpe_reader(const Entry& section) {
  return std::make_unique<GpeReader>(section);
}

}  // namespace quench::io
