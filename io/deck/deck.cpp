#include "io/deck/deck.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <fstream>

#include "io/deck/dependencies.hpp"
#include "io/deck/document.hpp"
#include "io/deck/equation_reader.hpp"
#include "io/deck/special_terms.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/observe/vortices/finder.hpp"
#include "solvers/problem/derived_fields.hpp"

namespace quench::io {
namespace {

constexpr std::streamsize kMaxDeckBytes = 1 << 20;
constexpr std::size_t kMaxStages = 10'000;

struct OwnedDocument {
  explicit OwnedDocument(toml::table document) : table(std::move(document)) {}

  toml::table table;
  Entry root{table};
};

MemberValues values_of(const Ensemble& ensemble, std::span<const Index> members, Index first_seed) {
  std::vector<std::uint64_t> seeds;
  std::vector<std::vector<double>> scanned(ensemble.scans.size());
  for (const Index member : members) {
    seeds.push_back(static_cast<std::uint64_t>(first_seed + member));
    for (auto list = scanned.begin();
         const double value : ensemble.values_of(ensemble.combination_of(member)))
      list++->push_back(value);
  }
  MemberValues values{formula::Key(seeds)};
  for (std::size_t i = 0; i < scanned.size(); ++i)
    values.scanned.emplace(ensemble.scans[i].name, Expr::of_members(std::move(scanned[i])));
  return values;
}

// The scope of these members. Reads the ensemble, unless that is known or the deck has none.
Scope read_scope(const Entry& root, EquationReader& equation, TableFiles& tables,
                 std::span<const Index> members, std::optional<Ensemble>& ensemble) {
  constexpr Index kDefaultSeed = 1;
  constexpr Index kMaxSeed = Index{1} << 53;
  const Entry parameters = root.section("parameters");
  const int dimensions = read_dimensions(root.require("grid"));
  equation.count_fields([&](Names fields) {
    std::erase_if(fields,
                  [&](const auto& field) { return parameters.find(field.first).has_value(); });
    return Scope(parameters, fields, dimensions, {kDefaultSeed}, equation.conventions(), tables);
  });
  Conventions conventions = equation.conventions();
  conventions.radial_power = static_cast<int>(read_geometry(root.require("grid")));
  const auto with = [&](const MemberValues& values) {
    return Scope(parameters, equation.fields(), dimensions, values, conventions, tables);
  };
  // The seed may be a formula of parameters whose random draws need the seed, so it is evaluated
  // with the default one.
  Scope scope = with({kDefaultSeed});
  const Index seed = scope.whole(root.get("seed", kDefaultSeed), -kMaxSeed, kMaxSeed);
  if (!ensemble) ensemble = read_ensemble(root, scope);
  if (ensemble) return with(values_of(*ensemble, members, seed));
  return seed == kDefaultSeed ? scope : with({static_cast<std::uint64_t>(seed)});
}

// A GPU's kernels hold the indices of points and of sine modes in the run's precision.
void require_exact_indices(const Grid& grid, Precision precision, const std::string& origin) {
  constexpr Index kMaxInSingle = Index{1} << 23;
  if (precision == Precision::kDouble || std::ranges::max(grid.points) <= kMaxInSingle) return;
  throw InputError(origin + ": single precision allows at most 2^23 points along an axis");
}

// Reads every stage, and appends one ArrayParameters to `arrays` for each grid.
void read_stages(const Entry& root, Scope scope, EquationReader& equation,
                 const std::filesystem::path& folder, const ReadOptions& options,
                 std::deque<ArrayParameters>& arrays) {
  Problem& problem = *equation.problem();
  Grid grid = read_grid(root.require("grid"), scope);
  std::string grid_origin =
      root.require("grid").find("points").value_or(root.require("grid")).origin();
  const std::optional<Entry> list = root.find("stage");
  if (!list) root.fail("the deck has no [[stage]]");
  if (!list->node().is_array_of_tables())
    list->fail("each stage begins with [[stage]], in double brackets");
  if (list->node().as_array()->size() > kMaxStages)
    list->fail(fmt::format("a deck may have at most {} stages", kMaxStages));

  BoundaryEntries& faces = equation.boundary_entries();
  faces.update(root.section("boundary"), problem.dimensions);
  double time = scope.number(root.section("initial").get("time", 0));
  for (const Entry& entry : list->items()) {
    const std::optional<Entry> own_grid = entry.find("grid");
    if (own_grid) scope.suspend_arrays();
    scope.redefine_fields(equation.fields());
    if (const auto set = entry.find("set")) scope.redefine(*set);
    if (own_grid) {
      grid = read_grid(*own_grid, scope, grid);
      grid_origin = own_grid->origin();
    }
    const Boundaries boundaries = faces.update(entry.section("boundary"), problem.dimensions);
    if (own_grid || arrays.empty()) {
      scope.read_arrays(arrays.emplace_back(
                            folder, grid, periodic_axes(boundaries),
                            problem.has_finite_volumes() ? Extension::kConserve : Extension::kClamp,
                            options.most_noise_points),
                        grid);
    }
    if (!grid.is_uniform() && !problem.has_finite_volumes())
      throw InputError(grid_origin + ": only [heat] allows a graded axis or a curved geometry");
    if (grid.geometry != Geometry::kCartesian && boundaries[0] == Boundary::kPeriodic)
      root.require("grid").require("geometry").fail("x is the radius, so it cannot be periodic");
    require_exact_indices(grid, problem.precision, grid_origin);
    Stage& stage = problem.stages.emplace_back(
        read_stage(entry, scope, problem.precision, equation.stage_rules()));
    stage.grid = grid;
    stage.grid_origin = grid_origin;
    stage.start = time;
    stage.boundaries = boundaries;
    stage.periodic_by_default = periodic_axes(boundaries) & faces.unnamed_axes();
    stage.checks = read_checks(entry, scope, read_checks(root, scope));
    time += stage.duration;
    equation.read_stage(entry, scope);
    read_stage_output(root.section("output"), scope, problem, equation.output_defaults(), stage);
  }
}

std::unique_ptr<EquationReader> choose_equation(const Entry& root) {
  std::vector<Entry> found = root.members();
  std::erase_if(found, [](const Entry& entry) {
    return entry.name() != "gpe" && entry.name() != "heat" && entry.name() != "equations";
  });
  if (found.empty()) root.fail("the deck has no [gpe], [heat] or [equations] section");
  const Entry& section = found.front();
  if (found.size() > 1) {
    found[1].fail(
        fmt::format("a deck holds either [{}] or [{}], not both", section.name(), found[1].name()));
  }
  if (section.name() == "equations") return make_equations_reader(section);
  return section.name() == "gpe" ? make_gpe_reader(section) : make_heat_reader(section);
}

void extract_operators(Problem& problem) {
  const auto variables = static_cast<int>(problem.variables().size());
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    problem.stages[index].extract_operators(variables);
    const FieldCount derived = DerivedFields::fields_needed(problem, index);
    if (derived.real + derived.complex <= DerivedFields::kMostFields) continue;
    throw InputError(
        fmt::format("{}: the derivatives in its apply or its output would fill more than {} arrays",
                    problem.stages[index].origin, DerivedFields::kMostFields));
  }
}

void read_problem(const Entry& root, EquationReader& equation, const std::filesystem::path& folder,
                  TableFiles& tables, const ReadOptions& options, std::span<const Index> members,
                  Deck& deck) {
  Scope scope = read_scope(root, equation, tables, members, deck.ensemble);
  Problem& problem = *equation.problem();
  problem.members = std::ssize(members);
  problem.precision = read_precision(root.get("precision", "double"));
  problem.dimensions = read_dimensions(root.require("grid"));
  deck.output = read_output_settings(root.section("output"), scope, problem.precision);
  deck.checkpoint = read_checkpoint_settings(root.section("checkpoint"), scope);
  std::deque<ArrayParameters> arrays;
  read_stages(root, scope, equation, folder, options, arrays);
  check_special_terms(problem);
  scope.read_arrays(arrays.front(), problem.grid());

  const Entry initial = root.section("initial");
  std::optional<InitialFile> file;
  if (const auto entry = initial.find("file")) {
    const std::filesystem::path path = folder / entry->text();
    if (options.resumes && !exists(path)) {
      deck.missing_initial = fmt::format("{}: there is no file {}", entry->origin(), path.string());
    } else {
      file.emplace(*entry, path, problem.stages.front());
    }
  }
  equation.read_initial(initial, scope, file);
  if (problem.is_checked() && !initial.find("file")) problem.find_smooth_starts();
  if (file) deck.input_arrays[initial.key()] = file->opened();
  deck.input_checksums = tables.checksums();
  for (const ArrayParameters& of_grid : arrays) {
    deck.array_bytes = std::max(deck.array_bytes, of_grid.bytes() + tables.bytes());
    deck.has_coarser_noise |= of_grid.has_coarser_noise();
    deck.input_checksums.insert(of_grid.checksums().begin(), of_grid.checksums().end());
    for (const auto& [key, array] : of_grid.stored()) deck.input_arrays[key] = {array};
  }
}

void find_vacuum_noise(const Entry& root, Problem& problem) {
  Dependencies dependencies(root.section("parameters"));
  const auto is_in = [&](const Entry& entry) {
    return dependencies.of(entry).functions.contains("vacuum_noise");
  };
  const Entry initial = root.section("initial");
  problem.stages.front().adds_vacuum_noise = is_in(initial);
  if (is_in(initial) && root.find("gpe") && !initial.find("normalize")) {
    initial.fail(
        "scaling to gpe.norm would spoil vacuum_noise(). Give the cloud its atoms in the formula, "
        "and set normalize = false; or add the noise in the first stage's apply");
  }
  for (auto stage = problem.stages.begin(); const Entry& entry : root.require("stage").items()) {
    dependencies.redefine(entry.section("set"));
    stage++->adds_vacuum_noise |= is_in(entry.section("apply"));
  }
}

// Reads the problem of these members, and the settings, into `deck`.
void read_members(const Entry& root, const std::filesystem::path& folder,
                  const ReadOptions& options, std::span<const Index> members, Deck& deck) {
  const std::unique_ptr<EquationReader> equation = choose_equation(root);
  deck.problem = equation->problem();
  TableFiles tables(folder);
  do {
    read_problem(root, *equation, folder, tables, options, members, deck);
  } while (equation->start_over());
  choose_vortex_fields(root.section("output"), *equation->problem());
  extract_operators(*equation->problem());
  find_vacuum_noise(root, *equation->problem());
}

// Makes the paths in a valid deck absolute, and returns the files that they name.
std::vector<std::filesystem::path> make_paths_absolute(toml::table& document,
                                                       const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  const auto make_absolute = [&](toml::node& holder) {
    toml::value<std::string>* const file = toml::node_view(holder)["file"].as_string();
    if (file != nullptr)
      *file = std::filesystem::absolute(files.emplace_back(folder / file->get())).string();
  };
  const auto make_all_absolute = [&](toml::table* parameters) {
    if (parameters == nullptr) return;
    for (auto& [name, value] : *parameters) make_absolute(value);
  };
  if (toml::node* initial = document.get("initial")) make_absolute(*initial);
  make_all_absolute(document["parameters"].as_table());
  for (toml::node& stage : *document["stage"].as_array()) {
    make_all_absolute(toml::node_view(stage)["set"].as_table());
  }
  return files;
}

}  // namespace

std::vector<std::string> Deck::columns() const {
  std::vector<std::string> names = problem->columns();
  const Observables& observables = problem->stages.front().observables;
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::count(observables.columns, name, &ReducedColumn::name) > 0 ||
           std::ranges::count(observables.probes, name, &Probe::name) > 0;
  });
  if (observables.vortices) names.emplace_back(vortex_column(problem->dimensions));
  for (const ReducedColumn& column : observables.columns) names.push_back(column.name);
  for (const Probe& probe : observables.probes) names.push_back(probe.name);
  return names;
}

std::string read_deck_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxDeckBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    throw InputError(
        fmt::format("{}: cannot read the deck: {}", path.string(), std::strerror(errno)));
  }
  if (file.gcount() > kMaxDeckBytes) {
    throw InputError(
        fmt::format("{}: a deck may hold at most {} MiB", path.string(), kMaxDeckBytes >> 20));
  }
  return text.substr(0, file.gcount());
}

Deck parse_deck(const std::string& text, const std::filesystem::path& path,
                std::span<const std::string> overrides, const ReadOptions& options) {
  const auto held = std::make_shared<OwnedDocument>(parse_document(text, path, overrides));
  toml::table& document = held->table;
  const Entry& root = held->root;
  root.allow_only({"title", "precision", "seed", "parameters", "grid", "boundary", "initial", "gpe",
                   "heat", "equations", "stage", "output", "checkpoint", "checks", "ensemble"});
  Deck deck;
  deck.root = {held, &root};
  read_members(root, path.parent_path(), options, std::array{Index{0}}, deck);
  if (const auto title = root.find("title")) deck.title = title->text();
  if (deck.ensemble) {
    complete_ensemble(root, *deck.problem, deck.columns(), *deck.ensemble);
    deck.problem_of = [held, path, options,
                       ensemble = deck.ensemble](std::span<const Index> members) {
      Deck own;
      own.ensemble = ensemble;
      // A new root keeps the defaults of these members out of the record for --resume.
      read_members(Entry(held->table), path.parent_path(), options, members, own);
      return own.problem;
    };
  }
  deck.input_files = make_paths_absolute(document, path.parent_path());
  deck.text = overrides.empty() && deck.input_files.empty() ? text : print_document(document);
  if (deck.text != text) deck.input_files.push_back(path);  // a run must not write over it
  return deck;
}

}  // namespace quench::io
