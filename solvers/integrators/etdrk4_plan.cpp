#include "solvers/integrators/etdrk4_plan.hpp"

#include <ranges>
#include <set>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/multipliers.hpp"
#include "kernels/formula/operators.hpp"
#include "solvers/integrators/step_control.hpp"
#include "solvers/stage/white_noise.hpp"

namespace quench {

namespace {

// phi_0 = exp z and phi_{n+1} = (phi_n - 1/n!) / z, which would cancel near 0, so a Taylor series
// serves there.
std::array<Value, 4> phi_functions(const Value& z) {
  constexpr int kLastFactorial = 20;
  Value series = 1;
  for (int n = kLastFactorial; n > 3; --n) series = 1.0 + z * series / static_cast<double>(n);
  const Expr is_small = less(abs_squared(z), 1);
  const Value first = (exp(z) - 1.0) / z;
  const Value second = (first - 1.0) / z;
  const Value third = series / 6.0;
  return {exp(z), select(is_small, 1.0 + z * (0.5 + z * third), first),
          select(is_small, 0.5 + z * third, second), select(is_small, third, (second - 0.5) / z)};
}

bool acts_on_modes(const Expr& node) {
  return is_derivative(node.op()) || node.op() == Op::kFourier;
}

// The fields that a formula reads.
std::set<int> fields_in(const Value& formula) {
  std::set<int> fields;
  for (const Expr& node : post_order(std::array{formula.re, formula.im})) {
    if (kState.is_loaded_by(node)) fields.insert(static_cast<int>(node.leaf().id));
  }
  return fields;
}

bool varies_with_fields(const Expr& formula) {
  return formula.uses().axes != 0 && !fields_in(formula).empty();
}

// Whether a nonlinear term holds a derivative, or stands under one. The aliases of such a term can
// feed on each other. A reaction is simply right at each point, whatever waves it makes.
bool can_alias(const Value& rest) {
  const auto multiplies_fields = [](const formula::Partial& partial) {
    return varies_with_fields(partial.leaf) && varies_with_fields(partial.slope);
  };
  std::vector<Expr> differentiated;
  for (const Expr& node : post_order(std::array{rest.re, rest.im})) {
    if (acts_on_modes(node)) differentiated.push_back(node.arguments().front());
  }
  return std::ranges::any_of(differentiated,
                             [&](const Expr& argument) {
                               return std::ranges::any_of(gradient(argument), multiplies_fields);
                             }) ||
         std::ranges::any_of(gradient(rest.re + rest.im), [&](const formula::Partial& partial) {
           return acts_on_modes(partial.leaf) && multiplies_fields(partial);
         });
}

// The axes along which the rest has an odd derivative of the fields. That cannot see the Nyquist
// mode, or the last sine between walls, which would therefore stand still.
AxisSet blind_to_nyquist(const Value& rest) {
  AxisSet axes = 0;
  for (const Expr& node : post_order(std::array{rest.re, rest.im})) {
    if (!acts_on_modes(node) || fields_in(node).empty()) continue;
    if (node.op() == Op::kFirstDerivative) axes |= axes_of(node);
    if (node.op() == Op::kFourier) axes |= formula::uneven_axes(symbol_in(node));
  }
  return axes;
}

// The weights that vary from mode to mode go into complex arrays, two to an array if they are real.
void store_weights(const std::vector<Value*>& weights, Etdrk4Plan::OfField& plan) {
  const Expr exists = plan.series.multiplicity();
  bool has_room = false;
  for (Value* weight : weights) {
    if (weight->uses().uniform()) continue;
    const Value value = select(exists, *weight, Value(0));  // a mode that is left out may overflow
    if (!has_room || value.complex) plan.stored.push_back(value);
    const Value array = Etdrk4Plan::kWeights[std::ssize(plan.stored) - 1].value();
    if (has_room && !value.complex) plan.stored.back() = {plan.stored.back().re, value.re};
    const Expr& real_place = has_room ? array.im : array.re;
    *weight = value.complex ? array : Value(real_place);
    has_room = !has_room && !value.complex;
  }
}

void set_weights(const Polynomial& linear, bool compensates, Etdrk4Plan::OfField& plan) {
  const Value z = symbol_of(linear, plan.series.wave_vector()) * Expr(kDt);
  const std::vector<Value> values = etdrk4_weights(z, kDt);
  std::vector weights{&plan.half_step, &plan.half_gain, &plan.of_first, &plan.of_middle,
                      &plan.of_last};
  if (plan.rest.empty()) weights.resize(1);
  for (std::size_t i = 0; i < weights.size(); ++i) *weights[i] = values[i];
  if (compensates) weights.push_back(&(plan.change = z * phi_functions(z)[1]));
  if (!plan.noise.empty()) {
    plan.of_noise = Expr(kDt) * Expr::apply(Op::kSqrt, phi_functions(2 * z.re)[1].re);
    if (z.complex) plan.of_noise = plan.of_noise * exp(Value(0, z.im / 2));
    weights.push_back(&plan.of_noise);
  }
  store_weights(weights, plan);
}

LinearSplit split_between_walls(const Value& terms, const Grid& grid,
                                const SemiDiscreteSystem& system, int field) {
  const Value load = kState.as(system.complex[field])[field].value();
  const AxisSet axes = wall_axes(grid, system.scheme.conditions);
  SeriesWalls walls{axes != 0};
  for (int other = 0; other < std::ssize(system.rates); ++other) {
    if (held_axes(system.scheme.conditions, other) & axes) walls.held_fields.insert(other);
  }
  LinearSplit split(terms, field, grid.dimensions, walls);
  split.confine_to_walls(axes, terms.complex ? load : load.re);
  return split;
}

// The rows are padded to whole cache lines, and so that every rank has a share of them.
Mesh mesh_of_half_spectrum(const Mesh& mesh, Index modes) {
  constexpr Index kModesInCacheLine = 8;
  const int ranks = mesh.split().ranks();
  Grid grid = mesh.grid();
  const Index padded =
      ceil_div(std::max<Index>(modes, ranks), kModesInCacheLine) * kModesInCacheLine;
  grid.points[0] = std::min(grid.points[0], padded);
  return {grid, Decomposition::in_slabs(grid.points, ranks), mesh.precision(), 0, mesh.members()};
}

}  // namespace

std::vector<Value> etdrk4_weights(const Value& z, const Expr& dt) {
  const std::array<Value, 4> half = phi_functions(z / 2.0);
  const std::array<Value, 4> phi = phi_functions(z);
  return {half[0], half[1] * (dt / 2), (phi[1] - 3.0 * phi[2] + 4.0 * phi[3]) * dt,
          (phi[2] - 2.0 * phi[3]) * (2 * dt), (4.0 * phi[3] - phi[2]) * dt};
}

LinearSplit spectral_split(const Grid& grid, const SemiDiscreteSystem& system, int field) {
  return split_between_walls(without_noise(system.rates[field]), grid, system, field);
}

std::vector<Series> series_of_fields(const Grid& grid, const SemiDiscreteSystem& system) {
  const BoundaryConditions& conditions = system.scheme.conditions;
  const AxisSet walls = wall_axes(grid, conditions);
  const bool can_halve =
      (grid.long_axes() & ~walls & axis_bit(0)) != 0 && grid.long_axes() != axis_bit(0);
  std::vector<Series> all;
  std::vector<Value> rests;
  for (int field = 0; field < std::ssize(system.rates); ++field) {
    const Value& rest = rests.emplace_back(spectral_split(grid, system, field).rest_as_formula());
    all.push_back({grid, walls, held_axes(conditions, field) & walls,
                   can_halve && !system.rates[field].complex, can_alias(rest),
                   blind_to_nyquist(rest)});
  }
  // A field without a rest keeps all its modes, which its linear part moves exactly.
  for (const std::vector<Series> own = all; std::size_t field : std::views::iota(0U, all.size())) {
    if (!own[field].is_dealiased) continue;
    for (const int read : fields_in(rests[field])) all[read].is_dealiased |= !rests[read].is(0);
  }
  return all;
}

Etdrk4Plan::Etdrk4Plan(const Mesh& mesh, const Stage& stage, const SemiDiscreteSystem& system)
    : cache(mesh),
      operators(stage.grid, system.scheme.conditions),
      operators_of_noise(stage.grid, system.scheme.conditions),
      compensates(is_compensated(mesh.precision())) {
  std::set<int> read;
  Index half_modes = 0;
  for (int field = 0; const Series& series : series_of_fields(stage.grid, system)) {
    const LinearSplit split = spectral_split(stage.grid, system, field);
    OfField& plan = of_fields.emplace_back(
        OfField{system.rates[field].complex, system.complex[field], series, split.rest});
    for (auto& [outer, inner] : plan.rest) {
      read.merge(fields_in(inner));
      inner = cache.cached(inner.each_part(operators));
    }
    plan.noise =
        split_between_walls(noise_part(system.rates[field]), stage.grid, system, field).rest;
    for (auto& [outer, inner] : plan.noise) inner = inner.each_part(operators_of_noise);
    set_weights(split.linear, compensates, plan);
    if (series.is_half_spectrum) half_modes = std::max(half_modes, series.modes_along_x());
    ++field;
  }
  for (const int field : read) of_fields[field].is_read = true;
  if (half_modes > 0) half_spectrum = mesh_of_half_spectrum(mesh, half_modes);
}

FieldCount Etdrk4Plan::arrays_of_modes(bool of_half_spectrum) const {
  FieldCount count;
  for (const OfField& plan : of_fields)
    count.complex += plan.series.is_half_spectrum == of_half_spectrum ? plan.arrays() : 0;
  return count;
}

Workspace Etdrk4Plan::workspace(const Stage& stage) const {
  FieldCount state;
  for (const OfField& plan : of_fields) state = state + FieldCount::of(plan.stored_complex);
  // A compensated step has remainders, and leaves the state alone until it ends.
  const FieldCount remainders = Remainders::count(state, cache.precision());
  const FieldCount restart = state + remainders;
  const FieldCount all = restart + remainders + arrays_of_modes(false) + derived_fields();
  return {all + StepControl::copies(stage) * restart, all, restart};
}

Index Etdrk4Plan::other_bytes() const {
  return cache.bytes() +
         (half_spectrum ? FieldPool::bytes_for(*half_spectrum, arrays_of_modes(true)) : 0);
}

}  // namespace quench
