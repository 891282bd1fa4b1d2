#include "io/deck/scope.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/deck/noise_functions.hpp"
#include "kernels/base/text.hpp"
#include "kernels/formula/bessel.hpp"
#include "kernels/formula/integrals_and_noise.hpp"
#include "kernels/formula/multipliers.hpp"

namespace quench::io {

using formula::FormulaError;
using formula::Term;

namespace {

// CODATA 2022, in SI units.
const std::map<std::string, Value>& physical_constants() {
  static const std::map<std::string, Value> constants{{"k_B", 1.380649e-23},
                                                      {"amu", 1.66053906892e-27},
                                                      {"a_0", 5.29177210544e-11},
                                                      {"mu_B", 9.2740100657e-24},
                                                      {"mu_0", 1.25663706127e-6}};
  return constants;
}

Names names_of_every_deck(double hbar) {
  Names names{{"t", Expr(kTime)},
              {"t_stage", Expr(kStageTime)},
              {"pi", std::numbers::pi},
              {"i", Value(0, 1)},
              {"hbar", hbar}};
  for (int axis = 0; axis < kAxes; ++axis) names.emplace(kAxisNames[axis], Expr::coordinate(axis));
  return names;
}

template <class... Maps>
std::vector<std::string> names_in(const Maps&... maps) {
  std::vector<std::string> names;
  const auto add = [&](const auto& map) {
    for (const auto& [name, value] : map) names.push_back(name);
  };
  (add(maps), ...);
  return names;
}

std::string describe_cycle(std::vector<std::string> path, const std::string& repeated) {
  constexpr std::ptrdiff_t kMaxShown = 8;
  path.erase(path.begin(), std::ranges::find(path, repeated));
  if (std::ssize(path) > kMaxShown) {
    path.resize(kMaxShown);
    path.emplace_back("...");
  }
  return fmt::format("these parameters form a cycle: {} -> {}", fmt::join(path, " -> "), repeated);
}

}  // namespace

bool Scope::is_reserved(const std::string& name) {
  return names_of_every_deck(1).contains(name) || name == "and" || name == "or" || name == "not";
}

Scope::Scope(const Entry& parameters, Names fields, int dimensions, const MemberValues& members,
             const Conventions& conventions, TableFiles& table_files)
    : fields_(std::move(fields)),
      reserved_(names_of_every_deck(conventions.hbar)),
      operators_(operator_functions(dimensions, conventions.spell_out, conventions.radial_power)),
      wavenumbers_(formula::wavenumber_names(dimensions)),
      dimensions_(dimensions),
      seeds_(members.seeds),
      table_files_(&table_files) {
  reserved_.insert(fields_.begin(), fields_.end());
  operators_.merge(formula::multiplier_functions(dimensions));
  operators_.merge(formula::integrals_and_noise());
  for (const Entry& parameter : parameters.members()) {
    parameter.require_identifier();
    const std::string& name = parameter.name();
    if (fields_.contains(name) || is_reserved(name)) {
      parameter.fail(fmt::format("the name '{}' is reserved{}", name,
                                 fields_.contains(name) ? " for a field" : ""));
    }
    const auto scanned = members.scanned.find(name);
    definitions_.emplace(name, scanned == members.scanned.end()
                                   ? parse_parameter(parameter)
                                   : Definition{.entry = parameter,
                                                .kind = Definition::Kind::kScanned,
                                                .value = scanned->second});
  }
  bind_parameters(names_in(definitions_));
}

void Scope::read_arrays(ArrayParameters& arrays, const Grid& grid) {
  arrays_ = &arrays;
  cell_volume_ = grid.cell_volume() * grid.relative_volume();
  bind_parameters(names_in(definitions_));
}

void Scope::redefine_fields(const Names& fields) {
  const auto is_complex = [](const auto& field) { return field.second.complex; };
  if (std::ranges::equal(fields, fields_, {}, is_complex, is_complex)) return;
  fields_ = fields;
  for (const auto& [name, value] : fields) reserved_.at(name) = value;
  bind_parameters(names_in(definitions_));
}

void Scope::redefine(const Entry& set) {
  std::vector<std::string> changed;
  for (const Entry& change : set.members()) {
    const auto declared = definitions_.find(change.name());
    if (declared == definitions_.end()) {
      change.fail(fmt::format("[parameters] does not declare '{}'{}", change.name(),
                              formula::did_you_mean(change.name(), names_in(definitions_))));
    }
    declared->second = parse_parameter(change);
    changed.push_back(change.name());
  }
  if (arrays_ == nullptr) set_with_grid_ = unbind(changed);
  bind_parameters(std::move(changed));
}

Scope Scope::without_chain_rule() const {
  Scope literal = *this;
  for (const auto& [name, function] : formula::literal_operator_functions(dimensions_))
    literal.operators_.at(name) = function;
  literal.bind_parameters(names_in(definitions_));
  return literal;
}

bool Scope::is_set_with_grid(const Entry& entry) const {
  return std::ranges::any_of(parse_formula(entry).syntax,
                             [&](const Term& term) { return set_with_grid_.contains(term.name); });
}

const Definition* Scope::used_by(const Term& term) const {
  const auto found = definitions_.find(term.name);
  if (found == definitions_.end()) return nullptr;
  const bool is_function = found->second.kind == Definition::Kind::kTable;
  return term.kind == (is_function ? Term::Kind::kCall : Term::Kind::kName) ? &found->second
                                                                            : nullptr;
}

formula::Table Scope::bind_table(const Definition& table) const {
  const std::optional<Entry> period = table.entry.find("repeat");
  const formula::TableStyle style{
      table.entry.get("interpolation", "linear").choice({"linear", "step"}) == 1,
      period ? positive(*period) : 0};
  if (table.cells.empty()) return table_files_->read(table.entry, style);
  std::vector<std::array<double, 2>> rows;
  for (std::size_t i = 0; i < table.cells.size(); i += 2) {
    const double x = constant(table.cells[i]);
    if (!rows.empty() && x <= rows.back()[0]) {
      table.cells[i].entry.fail(
          fmt::format("the table is out of order: its first column must rise, but {} follows {}", x,
                      rows.back()[0]));
    }
    rows.push_back({x, constant(table.cells[i + 1])});
  }
  return make_table(table.entry, rows, style);
}

void Scope::bind_parameter(const std::string& name, formula::SizeLimit& limit) {
  Definition& definition = definitions_.at(name);
  switch (definition.kind) {
    case Definition::Kind::kFormula: values_.emplace(name, bind(definition, limit)); break;
    case Definition::Kind::kTable:
      tables_.emplace(name, function_of(bind_table(definition)));
      break;
    case Definition::Kind::kArray:
      if (arrays_ != nullptr)
        definition.value =
            arrays_->read(definition.entry, positive(definition.entry.get("scale", 1)));
      [[fallthrough]];
    case Definition::Kind::kScanned: values_.emplace(name, definition.value); break;
  }
}

// Forgets the values of these parameters and of all that depend on them, and returns their names.
std::set<std::string> Scope::unbind(std::vector<std::string> names) {
  std::set<std::string> unbound;
  while (!names.empty()) {
    const auto [name, is_new] = unbound.insert(names.back());
    names.pop_back();
    if (!is_new) continue;
    values_.erase(*name);
    tables_.erase(*name);
    names.insert(names.end(), users_[*name].begin(), users_[*name].end());
  }
  return unbound;
}

// Binds each parameter once, after those that it uses. The depth-first search keeps its own stack,
// because chains of parameters may be long.
void Scope::bind_parameters(std::vector<std::string> changed) {
  struct Visit {
    const Definition* definition;
    std::size_t next_term;
  };
  formula::SizeLimit limit;
  std::set<std::string> begun;
  for (const std::string& name : unbind(std::move(changed))) {
    if (!begun.insert(name).second) continue;
    std::vector<Visit> visits{{&definitions_.at(name), 0}};
    std::vector<std::string> path{name};
    while (!visits.empty()) {
      const Definition& current = *visits.back().definition;
      if (visits.back().next_term == current.syntax.size()) {
        bind_parameter(path.back(), limit);
        visits.pop_back();
        path.pop_back();
        continue;
      }
      const Term& term = current.syntax[visits.back().next_term++];
      if (definitions_.contains(term.name)) users_[term.name].insert(path.back());
      const Definition* const used = used_by(term);
      if (used == nullptr || values_.contains(term.name) || tables_.contains(term.name)) continue;
      if (!begun.insert(term.name).second) current.entry.fail(describe_cycle(path, term.name));
      visits.push_back({used, 0});
      path.push_back(term.name);
    }
  }
}

formula::Key Scope::stream_of(const Entry& entry) const {
  return seeds_.derived([name = entry.key()](std::uint64_t seed) {
    std::uint64_t hash = point_math::scramble(seed);
    for (const unsigned char c : name) hash = point_math::scramble(hash ^ c);
    return hash;
  });
}

Value Scope::bind(const Definition& definition, formula::SizeLimit& limit) const {
  const formula::Function any_noise = noise_function(arrays_);
  const formula::Function vacuum = vacuum_noise_function(cell_volume_);
  try {
    for (const Term& term : definition.syntax) {
      if (term.kind == Term::Kind::kCall && formula::is_short_bessel_name(term.name) &&
          !tables_.contains(term.name) &&
          (definitions_.contains(term.name) || fields_.contains(term.name)))
        throw FormulaError(
            fmt::format("the deck's own '{}' hides the Bessel function; a product needs '*'",
                        term.name),
            term.position);
    }
    return formula::bind_names(
        definition.syntax, [this](const Term& name) { return look_up(name); },
        stream_of(definition.entry),
        [&](const std::string& name) {
          for (const auto* own : {&tables_, &operators_}) {
            if (const auto found = own->find(name); found != own->end()) return &found->second;
          }
          if (name == "vacuum_noise") return &vacuum;
          return name == "noise" ? &any_noise : nullptr;
        },
        &limit);
  } catch (const FormulaError& error) {
    fail_at(definition.entry, error);
  }
}

Value Scope::look_up(const Term& name) const {
  for (int axis = dimensions_; axis < kAxes; ++axis) {
    if (name.name != kAxisNames[axis]) continue;
    throw FormulaError(fmt::format("a {}D grid has no coordinate '{}'", dimensions_, name.name),
                       name.position);
  }
  for (const auto* names : {&reserved_, &values_, &physical_constants(), &wavenumbers_}) {
    if (const auto found = names->find(name.name); found != names->end()) return found->second;
  }
  if (definitions_.contains(name.name)) {
    throw FormulaError(
        fmt::format("'{}' is a table, so it needs an argument in brackets", name.name),
        name.position);
  }
  if (name.name == "cell_volume") return cell_volume_;
  const std::string advice =
      (formula::functions().contains(name.name) && !formula::is_short_bessel_name(name.name)) ||
              operators_.contains(name.name)
          ? "; a function needs brackets"
          : formula::did_you_mean(name.name,
                                  names_in(definitions_, reserved_, physical_constants()));
  throw FormulaError(fmt::format("unknown name '{}'{}", name.name, advice), name.position);
}

Formula Scope::formula(const Entry& entry, const Allowed& allowed) const {
  return checked(parse_formula(entry), allowed);
}

Formula Scope::checked(const Definition& definition, const Allowed& allowed) const {
  formula::SizeLimit limit;
  return checked_formula(bind(definition, limit), definition.entry, allowed, fields_);
}

double Scope::number(const Entry& entry) const { return constant(parse_formula(entry)); }

double Scope::constant(const Definition& definition) const {
  const double value = checked(definition, {false, false, false, false}).value.re.constant();
  if (!std::isfinite(value)) definition.entry.fail("the value is not finite");
  return value;
}

double Scope::positive(const Entry& entry) const {
  const double value = number(entry);
  if (value <= 0) entry.fail(fmt::format("must be positive, not {}", value));
  return value;
}

Index Scope::whole(const Entry& entry, Index least, Index most) const {
  constexpr double kRounding = 1e-12;
  const double value = number(entry);
  const double nearest = std::round(value);
  if (std::fabs(value - nearest) > kRounding * std::fabs(value) ||
      nearest < static_cast<double>(least) || nearest > static_cast<double>(most)) {
    entry.fail(fmt::format("must be a whole number from {} to {}, not {}", least, most, value));
  }
  return static_cast<Index>(nearest);
}

NamedFormula Scope::named(const Entry& entry) const {
  const std::string name = entry.text();
  for (const auto* names : {&fields_, &values_}) {
    if (const auto found = names->find(name); found != names->end()) {
      if (found->second.uses().wavenumbers) {
        entry.fail(fmt::format(
            "'{}' depends on kx, ky, kz or k2, so it has no values at the grid's points", name));
      }
      return {name, {found->second, fmt::format("{} ({})", entry.origin(), name)}};
    }
  }
  entry.fail(fmt::format("'{}' is neither a field nor a parameter{}", name,
                         formula::did_you_mean(name, names_in(fields_, values_))));
}

}  // namespace quench::io
