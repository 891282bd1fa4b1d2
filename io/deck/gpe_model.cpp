#include "io/deck/gpe_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/deck/gpe_long_range.hpp"
#include "kernels/base/text.hpp"
#include "kernels/formula/calculus.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {

namespace {

// For a coefficient that only kernels evaluate, so that each member of a batch may have its own.
constexpr Allowed kOfTimeAndMember{
    .position = false, .fields = false, .complex = false, .members = true};

std::vector<Entry> one_or_each(const Entry& entry, int components) {
  if (!entry.node().is_array())
    return std::vector(components, entry);  // NOLINT(*-braced-init-list)
  return items_of(
      entry, components,
      fmt::format("one value, or a list of {} for gpe.components = {}", components, components));
}

bool is_part_of_psi(const Expr& leaf) {
  return leaf.op() == Op::kVariable && leaf.leaf().id % gpe::kVariableKinds != gpe::kDensity;
}

struct ModelReader {
  const Entry& section;
  const Scope& scope;
  int components;
  const Stage& stage;

  [[nodiscard]] gpe::Model read(gpe::Method method) const {
    gpe::Model model;
    model.method = method;
    model.norms = read_norms(section, scope, components);
    read_magnetization(model.norms);
    for (const Entry& one : one_or_each(section.get("mass", 1), components))
      model.mass.push_back(scope.positive(one));
    model.potential = each("potential", [&](const Entry& one) { return read_potential(one); });
    model.loss = each("loss", [&](const Entry& one) { return of_densities(one); });
    model.g = read_matrix(section.get("g", 0), scope, components, kOfSpaceAndTime);
    model.coupling = read_matrix(section.get("coupling", 0), scope, components, {.fields = false});
    model.extra_energy = of_densities(section.get("extra_energy", 0));
    model.spin_exchange = scope.formula(section.get("spin_exchange", 0), kOfSpaceAndTime);
    if (!model.spin_exchange.value.is(0)) require_spin_one(section.require("spin_exchange"));
    read_long_range(section, scope, stage, model);
    read_frame(model);
    read_reservoir(model);
    for (const Formula& potential : model.potential) check_integrals(potential, model);
    return model;
  }

  [[nodiscard]] Formula read_potential(const Entry& entry) const {
    Formula formula = scope.formula(entry, {.fields = false, .complex = false, .integrals = true});
    formula.value = gpe::in_terms_of_densities(formula.value.re);
    return formula;
  }

  // A split step takes the integrals once for each local factor, which must therefore keep them.
  void check_integrals(const Formula& potential, const gpe::Model& model) const {
    const Expr& formula = potential.value.re;
    if (!formula.uses().integrals) return;
    const auto refuse = [&](const char* what, const char* way_out) {
      throw InputError(
          fmt::format("{}: {} cannot take {}. {}", potential.origin, stage.origin, what, way_out));
    };
    if (stage.is_stationary()) {
      refuse(stage.relaxes() ? "integral() or mean(), as it seeks a ground state"
                             : "integral() or mean(), as it finds modes",
             "Multiply that term by a parameter which is 0 there, and which a later stage sets");
    }
    if (model.method == gpe::Method::kStencil) return;
    constexpr const char* kUseStencil = "Give that stage method = \"stencil\"";
    if (has_other_operators(formula) || depends_on(formula, is_part_of_psi))
      refuse("an integral of psi, its phase or a derivative in a split step, but only of densities",
             kUseStencil);
    if (integrates_fields(formula) &&
        (model.has_loss() || model.mixes() || !model.damping.value.is(0)))
      refuse("an integral of the densities in a split step with loss, damping or coupling",
             kUseStencil);
  }

  // Reads a formula for each component. A single value is read once, so that the components share
  // any table cached from it.
  template <class Read>
  [[nodiscard]] std::vector<Formula> each(const std::string& key, const Read& read) const {
    const Entry entry = section.get(key, 0);
    if (!entry.node().is_array()) return std::vector(components, read(entry));
    std::vector<Formula> formulas(components);
    std::ranges::transform(one_or_each(entry, components), formulas.begin(), read);
    return formulas;
  }

  [[nodiscard]] Formula of_densities(const Entry& entry) const {
    Formula formula = scope.formula(entry, {.complex = false});
    if (depends_on(formula.value.re, is_part_of_psi)) {
      entry.fail(
          "this may depend on the densities, but not on psi or its phase; write density for "
          "abs(psi)^2");
    }
    return formula;
  }

  void require_spin_one(const Entry& entry) const {
    if (components != 3)
      entry.fail(
          fmt::format("this is for spin 1, so it needs gpe.components = 3, not {}", components));
  }

  void read_magnetization(gpe::Norms& norms) const {
    constexpr double kRounding = 1e-12;
    const std::optional<Entry> entry = section.find("magnetization");
    if (!entry) return;
    require_spin_one(*entry);
    const double held = scope.number(*entry);
    const double tolerance = kRounding * norms.total;
    if (std::fabs(held) > norms.total + tolerance)
      entry->fail(
          fmt::format("{} is impossible: its size cannot exceed the norm, {}", held, norms.total));
    if (!norms.each.empty()) {
      if (std::fabs(norms.each[0] - norms.each[2] - held) <= tolerance) return;
      entry->fail(fmt::format("{} is impossible: the list in gpe.norm fixes it at {}", held,
                              norms.each[0] - norms.each[2]));
    }
    norms.origin = entry->origin();
    if (std::fabs(held) < norms.total - tolerance) {
      norms.magnetization = held;
    } else {
      norms.each = {held > 0 ? norms.total : 0, 0, held > 0 ? 0 : norms.total};
    }
  }

  void require_periodic(const Entry& entry, int axis, gpe::Method method) const {
    if (stage.boundaries[axis] != Boundary::kWall || method == gpe::Method::kStencil) return;
    entry.fail(
        fmt::format("this needs a periodic {0}, but {0} has walls; build the wall into the "
                    "potential instead, or evolve with method = \"stencil\"",
                    kAxisNames[axis]));
  }

  void read_frame(gpe::Model& model) const {
    const int dimensions = stage.grid.dimensions;
    model.rotation = scope.formula(section.get("rotation", 0), kOfTime);
    if (!model.rotation.value.is(0)) {
      const Entry rotation = section.require("rotation");
      if (dimensions < 2) rotation.fail("rotation about z needs a 2D or 3D grid");
      for (int axis = 0; axis < 2; ++axis) require_periodic(rotation, axis, model.method);
    }
    const Entry velocity = section.get("frame_velocity", 0);
    if (!velocity.node().is_array() && scope.formula(velocity, kOfTime).value.is(0)) return;
    const std::vector<Entry> items =
        items_of(velocity, dimensions,
                 fmt::format("a list of {}, one for each axis of the grid", dimensions));
    for (int axis = 0; axis < dimensions; ++axis) {
      model.frame_velocity[axis] = scope.formula(items[axis], kOfTimeAndMember);
      if (!model.frame_velocity[axis].value.is(0)) require_periodic(velocity, axis, model.method);
    }
  }

  void read_reservoir(gpe::Model& model) const {
    model.damping = scope.formula(section.get("damping", 0), kOfTime);
    model.temperature = scope.formula(section.get("temperature", 0), kOfTimeAndMember);
    if (const auto cutoff = section.find("cutoff")) model.cutoff = scope.positive(*cutoff);
    const Entry mu = section.get("chemical_potential", 0);
    if (mu.node().is_string() && formula::lower_case(mu.text()) == "hold_norm") {
      model.holds_norm = !model.damping.value.is(0);
      model.chemical_potential.resize(components);
    } else {
      model.chemical_potential = each("chemical_potential", [&](const Entry& one) {
        return scope.formula(one, kOfTimeAndMember);
      });
    }
    // A stage may switch the reservoir off by setting the damping to 0.
    if (!model.is_stochastic()) return;
    const Entry temperature = section.require("temperature");
    if (!model.cutoff)
      temperature.fail(
          "a temperature needs gpe.cutoff, the largest wavenumber that the noise fills");
    if (!section.find("damping"))
      temperature.fail("a temperature needs gpe.damping, which sets the strength of the noise");
    if (model.damping.value.is(0)) model.temperature = {};
    if (model.is_stochastic() && stage.is_adaptive() && stage.evolves()) {
      temperature.fail(
          fmt::format("the steps cannot adapt to thermal noise, so {} needs a dt", stage.origin));
    }
  }
};

}  // namespace

std::vector<Entry> items_of(const Entry& list, int count, const std::string& expected) {
  std::vector<Entry> items = list.items();
  if (std::ssize(items) != count)
    list.fail(fmt::format("expected {}, not {}", expected, items.size()));
  return items;
}

gpe::FormulaMatrix read_matrix(const Entry& entry, const Scope& scope, int components,
                               const Allowed& allowed) {
  gpe::FormulaMatrix rows(components, std::vector<Formula>(components));
  const std::string shape = fmt::format("of a matrix for gpe.components = {}", components);
  if (!entry.node().is_array()) {
    const Formula one = scope.formula(entry, allowed);
    if (entry.name() == "coupling" && components > 1 && !one.value.is(0))
      entry.fail(fmt::format("expected the {} rows {}", components, shape));
    rows.assign(components, std::vector(components, one));
    return rows;
  }
  for (auto row = rows.begin();
       const Entry& given :
       items_of(entry, components, fmt::format("the {} rows {}", components, shape))) {
    std::ranges::transform(
        items_of(given, components, fmt::format("{} entries in each row {}", components, shape)),
        row++->begin(), [&](const Entry& one) { return scope.formula(one, allowed); });
  }
  return rows;
}

gpe::Norms read_norms(const Entry& section, const Scope& scope, int components) {
  const Entry entry = section.get("norm", 1);
  gpe::Norms norms{.origin = entry.origin()};
  if (!entry.node().is_array()) {
    norms.total = scope.positive(entry);
    return norms;
  }
  for (const Entry& one : one_or_each(entry, components)) {
    if (norms.each.emplace_back(scope.number(one)) < 0) one.fail("must not be negative");
  }
  norms.total = std::reduce(norms.each.begin(), norms.each.end());
  if (norms.total == 0) entry.fail("some component must have a positive norm");
  return norms;
}

gpe::Model read_gpe_model(const Entry& section, const Scope& scope, int components,
                          const Stage& stage, gpe::Method method) {
  return ModelReader{section, scope, components, stage}.read(method);
}

}  // namespace quench::io
