#include "solvers/equations/drift_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/formula/operators.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/operators/linear_split.hpp"
#include "solvers/operators/seams.hpp"
#include "solvers/operators/spectral_derivatives.hpp"
#include "solvers/stage/white_noise.hpp"

namespace quench::equations {
namespace {

constexpr ArrayArg kInflow = ArrayArg::field("inflow", kReal);
constexpr ResultName kNetInflow{"net_inflow"};  // this and the next by real and imaginary part
constexpr ResultName kAmount{"amount"};
constexpr ResultName kMagnitude{"magnitude"};

// The change in a field's mean, over the largest magnitude that the field has had.
Finding drift_in_periodic_box(const std::string& name, const DiagnosticsRow& row, Numbers& memory) {
  const double mean = row.at(name + "_mean");
  const double first = memory.try_emplace(name + "_mean", mean).first->second;
  double& largest = memory[name + "_largest"];
  largest = std::max({largest, row.at(name + "_max"), -row.at(name + "_min")});
  const double change = largest > 0 ? std::fabs(mean - first) / largest : 0;
  return {Check::kDrift, change,
          fmt::format("the mean of {0}, whose rate is a divergence in a periodic box, has moved by "
                      "{1:.2g} of the largest {0}. Check that what stands under its derivatives "
                      "is periodic, or use double precision",
                      name, change)};
}

// Finds the terms of one field's rate that may carry it through the walls.
class LeakFinder {
 public:
  LeakFinder(const Model& model, const Grid& grid, const BoundaryConditions& conditions, int field)
      : model_(model), coordinates_(grid, conditions.boundaries), field_(field) {
    for (int face = 0; face < kBoxFaces; ++face) {
      if (coordinates_.has_box_face(face) && (conditions.live_axes(grid) & axis_bit(face / 2)))
        faces_.push_back(face);
    }
  }

  [[nodiscard]] bool has_only(WallRequest::Kind kind) const {
    return std::ranges::all_of(
        faces_, [&](int face) { return model_.requests[field_][face].kind == kind; });
  }

  // The divergences whose fluxes need not vanish at insulated faces.
  [[nodiscard]] Expr open_divergences(const Expr& rate) const {
    Expr sum = 0;
    for (const ScaledTerm& term : terms_of_rate(rate)) {
      AxisSet axes = 0;
      for (const int face : faces_) {
        if (term.is_divergence_along(face / 2) && !passes_nothing(term.node, face, model_.walls) &&
            !is_set_by_another_field(term.node, face))
          axes |= axis_bit(face / 2);
      }
      if (axes == 0) continue;
      const std::span<const Expr> arguments = term.node.arguments();
      sum = sum + term.factor *
                      Expr::apply_operator(term.node.op(), axes, arguments[0], arguments.back());
    }
    return sum;
  }

  // What terms such as v dx(u), which are no part of the flux, carry through closed faces.
  [[nodiscard]] Expr carried_past_flux(const Expr& rate) const {
    Expr sum = 0;
    for (const ScaledTerm& term : terms_of_rate(rate)) {
      for (const int face : faces_) {
        if (!term.is_divergence_along(face / 2)) sum = sum + carried_through(term, face);
      }
    }
    return sum;
  }

 private:
  // The v of a wave equation has no condition of its own, and follows the value that u is held at.
  [[nodiscard]] bool is_set_by_another_field(const Expr& node, int face) const {
    return !reads_field(node, [&](int field) { return field == field_; }) &&
           reads_field(node, [&](int field) {
             return model_.requests[field][face].kind != WallRequest::Kind::kInsulated;
           });
  }

  [[nodiscard]] Expr carried_through(const ScaledTerm& term, int face) const {
    const int axis = face / 2;
    Expr sum = 0;
    for (const Expr& node : outermost_derivatives(term.node)) {
      if (node.op() != Op::kFirstDerivative || axes_of(node) != axis_bit(axis) ||
          field_read_by(node.arguments().front()) != field_)
        continue;
      const Expr velocity = term.factor * factored(term.node, node).cofactor;
      if (velocity.uses().operators == 0) sum = sum + velocity * node.arguments().front();
    }
    const Expr on_face = with_held_values(sum, face, model_.walls);
    const double outward = (face % 2 == 0 ? -1 : 1) / coordinates_.grid().spacing(axis);
    return where(coordinates_.edge(face), outward * coordinates_.on_box_face(on_face, face), 0);
  }

  const Model& model_;
  CellCoordinates coordinates_;
  int field_;
  std::vector<int> faces_;
};

bool has_sources(const Value& rate) {
  return std::ranges::any_of(terms_of_rate(rate.re + rate.im), [](const ScaledTerm& term) {
    return !is_derivative(term.node.op()) || !term.factor.uses().uniform_in_space();
  });
}

// Whether a formula reads something that only a step provides, such as an integral.
bool needs_a_step(const Value& value) {
  return std::ranges::any_of(formula::post_order(std::array{value.re, value.im}),
                             [](const Expr& node) {
                               if (is_operator(node.op())) return !is_derivative(node.op());
                               return !node.leaf().name.empty() && !kState.is_loaded_by(node) &&
                                      !kTime.is(node) && !kStageTime.is(node);
                             });
}

// Adds what has flowed in since the last check. Of the two rates it takes the smaller, so that a
// brief flow is not mistaken for a lasting one.
double accumulate_inflow(const std::string& key, double rate, double elapsed, Numbers& memory) {
  const double last = std::exchange(memory[key + "_inflow"], rate);
  const double lasting = std::clamp(0.0, std::min(last, rate), std::max(last, rate));
  return memory[key + "_gained"] += lasting * elapsed;
}

}  // namespace

DriftCheck::DriftCheck(const EquationsProblem& problem, std::size_t stage, Domain& domain,
                       HaloExchange* halos, FieldSet spare)
    : problem_(problem), model_(problem.models[stage]), domain_(domain), spare_(std::move(spare)) {
  const SemiDiscreteSystem system = problem.system(stage);
  for (int i = 0; i < problem.fields(); ++i) {
    if (system.scheme.conditions.has_walls(domain.grid())) {
      if (problem.stages[stage].checks[Check::kDrift]) watch_walls(system, i, halos);
    } else if (!system.rates[i].complex) {
      // The slope of a ramp, as in dx(u + x), is a source.
      const Expr rate = without_ramps(system.rates[i].re, domain.grid(),
                                      periodic_axes(system.scheme.conditions.boundaries));
      if (LinearSplit(rate, i, domain.grid().dimensions).is_divergence())
        periodic_.push_back(problem.unknowns[i].name);
    }
  }
}

void DriftCheck::watch_walls(const SemiDiscreteSystem& system, int field, HaloExchange* halos) {
  const LeakFinder finder(model_, domain_.grid(), system.scheme.conditions, field);
  const bool is_closed = finder.has_only(WallRequest::Kind::kClosed);
  if (!is_closed && !finder.has_only(WallRequest::Kind::kInsulated)) return;
  const Value leaking = without_noise(system.rates[field]).each_part([&](const Expr& rate) {
    return is_closed ? finder.carried_past_flux(rate) : finder.open_divergences(rate);
  });
  // Without sources, the amount itself says what has flowed in.
  const bool is_fed = has_sources(system.rates[field]);
  Value inflow = is_fed ? leaking : 0.0;
  if (leaking.is(0) || needs_a_step(inflow)) return;

  Leak leak{field, is_closed, is_fed};
  if (halos != nullptr) {
    CoefficientCache none = CoefficientCache::none(domain_);
    const DiscretizedFormulas terms({&inflow, 1}, domain_.grid(), system.scheme.of_other_formulas(),
                                    none);
    const ArrayArg work = kInflow.as(system.complex[field]);
    const StencilKernelSpec spec{{"wall_inflow", {{work, terms.values.front()}}},
                                 terms.temporaries};
    const Ghosts ghosts = system.ghosts();
    leak.differences.emplace(domain_, spec, *halos, &ghosts);
    inflow = work.value();
  } else {
    SpectralDerivatives derivatives(domain_.grid(), system.scheme.conditions);
    inflow = inflow.each_part(derivatives);
    if (derivatives.fields().complex > std::ssize(spare_)) return;
    leak.transforms = derivatives.prepare(domain_);
  }
  const Value own = kState.as(system.complex[field])[field].value();
  leak.sums.emplace(domain_,
                    KernelSpec{"wall_drift",
                               {},
                               {sum_of(kNetInflow[0], inflow.re), sum_of(kNetInflow[1], inflow.im),
                                sum_of(kAmount[0], own.re), sum_of(kAmount[1], own.im),
                                sum_of(kMagnitude, abs(own))}});
  leaks_.push_back(std::move(leak));
}

Results DriftCheck::measure(Leak& leak, const FieldSet& fields, const Clock& clock) {
  Field work = leak.differences ? domain_.make_field(fields[leak.field]->is_complex()) : Field();
  const Bindings bindings{{kState, fields}, {kInflow, work}, {kDerived, spare_}, clock};
  if (leak.differences) leak.differences->run(bindings);
  if (leak.transforms) leak.transforms->run(bindings);
  return leak.sums.value().run(bindings).results();
}

// What has crossed the walls, over the largest integral of the field's magnitude so far.
Finding DriftCheck::through_walls(const Leak& leak, const MemberResults& sums, const Clock& clock,
                                  Numbers& memory) const {
  const std::string& name = problem_.unknowns[leak.field].name;

  double& last_time = memory.try_emplace(name + "_time", clock.stage_time).first->second;
  const double elapsed = clock.stage_time - std::exchange(last_time, clock.stage_time);
  double gained = 0;
  for (const int part : {0, 1}) {
    const std::string key = fmt::format("{}_{}", name, part == 0 ? "re" : "im");
    const double amount = sums[kAmount[part]];
    gained = std::hypot(gained,
                        leak.has_sources
                            ? accumulate_inflow(key, sums[kNetInflow[part]], elapsed, memory)
                            : amount - memory.try_emplace(key + "_amount", amount).first->second);
  }
  double& largest = memory[name + "_magnitude"];
  largest = std::max(largest, sums[kMagnitude]);
  const double change = largest > 0 ? gained / largest : 0;
  if (leak.is_closed) {
    return {Check::kDrift, change,
            fmt::format("a term such as v*dx({0}) has carried {1:.2g} of the amount of {0} through "
                        "faces that are \"closed\", which hold back only the terms that are "
                        "derivatives as a whole. Write dx(v*{0}), or make the faces \"open\"",
                        name, change)};
  }
  return {
      Check::kDrift, change,
      fmt::format("a flux through the faces has changed the amount of {0} by {1:.2g} of itself, "
                  "because \"insulated\" means only that {0} has no gradient there. Make the "
                  "faces \"closed\" to hold {0} in, or \"open\" if it is meant to pass",
                  name, change)};
}

void DriftCheck::inspect(const FieldSet& fields, std::span<const DiagnosticsRow> rows,
                         const Clock& clock, std::span<Numbers> memories,
                         std::span<std::vector<Finding>> findings) {
  for (const std::string& name : periodic_) {
    for (Index member = 0; member < domain_.members(); ++member)
      findings[member].push_back(drift_in_periodic_box(name, rows[member], memories[member]));
  }
  for (Leak& leak : leaks_) {
    const Results sums = measure(leak, fields, clock);
    for (Index member = 0; member < domain_.members(); ++member)
      findings[member].push_back(through_walls(leak, sums.of(member), clock, memories[member]));
  }
}

}  // namespace quench::equations
