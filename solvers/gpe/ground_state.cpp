#include "solvers/gpe/ground_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "solvers/errors.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

enum SearchSlot : std::uint8_t { kPsi, kZ, kDirection, kHPsi };
enum Scalar : std::uint8_t { kMu, kAlpha, kOfPsi, kOfDirection, kScalars };

constexpr Index kPatience = 300;        // iterations without progress that make a stall
constexpr double kSharpnessWeight = 4;  // in alpha; from 2 to 8 do about as well

}  // namespace

GroundState::Terms GroundState::tabulate(const Hamiltonian& hamiltonian, const Stage& stage,
                                         Tables& tables) {
  const auto fixed = [&](const Expr& term) {
    return tables.tabulated(frozen(term, stage.clock_at(0)));
  };
  Terms terms{fixed(hamiltonian.potential()), fixed(hamiltonian.g()), {}, {}};
  for (const int axis : hamiltonian.axes()) {
    terms.kinetic_energy[axis] = fixed(hamiltonian.kinetic_energy(axis));
    terms.dispersion[axis] = fixed(hamiltonian.dispersion(axis));
  }
  return terms;
}

GroundState::GroundState(Domain& domain, const Hamiltonian& hamiltonian, const Stage& stage,
                         Field& psi, const Onset& onset)
    : domain_(domain),
      hamiltonian_(hamiltonian),
      stage_(stage),
      psi_(psi),
      z_(domain.make_field()),
      direction_(domain.make_field()),
      tables_(domain.grid(), domain.split(), domain.precision()),
      diagnostics_(domain, hamiltonian),
      scalars_(kScalars),
      iteration_(onset.step) {
  const Terms terms = tabulate(hamiltonian, stage, tables_);
  prepare_hamiltonian(terms);
  prepare_preconditioner(terms);
  prepare_search(terms);
  PointwiseSpec clear = domain.pointwise();
  clear.outputs = {{kZ, 0.0}, {kDirection, 0.0}};
  clear.reductions = sums({abs_squared(domain.field(kPsi))});
  Pass clearing(domain, clear);
  tables_.fill(domain);

  if (onset.saved != nullptr) {
    recall(domain, *onset.saved, memory());
    return;
  }
  psi_psi_ = clearing.run({&psi_, &z_, &direction_}).totals().front();
  move(1, 0);
  measure_residual();
  best_residual_ = residual_;
}

Memory GroundState::memory() {
  return {{{"psi", &psi_}, {"z", &z_}, {"direction", &direction_}},
          {{"mu", &scalars_[kMu]},
           {"alpha", &scalars_[kAlpha]},
           {"psi_psi", &psi_psi_},
           {"r_z", &products_.r_z},
           {"r_previous_z", &products_.r_previous_z},
           {"r_direction", &products_.r_direction},
           {"psi_z", &products_.psi_z},
           {"psi_direction", &products_.psi_direction},
           {"previous_r_z", &previous_r_z_},
           {"residual", &residual_},
           {"best_residual", &best_residual_},
           {"energy_lost", &energy_lost_},
           {"last_progress", &last_progress_}}};
}

// From the last axis to the first, where the preconditioner starts.
void GroundState::prepare_hamiltonian(const Terms& terms) {
  const std::vector<int>& axes = hamiltonian_.axes();
  const Value psi = domain_.field(kPsi);
  const Value carried = Value::carried();
  const Expr n = abs_squared(psi);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const double per_point = 1 / hamiltonian_.points(*axis);
    SweepSpec sweep = domain_.sweep(*axis, hamiltonian_.basis(*axis));
    sweep.load(kPsi).forward();
    const Expr kinetic = terms.kinetic_energy[*axis] * per_point * abs_squared(carried);
    sweep.reduce(sums({kinetic, terms.kinetic_energy[*axis] * kinetic}));
    sweep.multiply(terms.dispersion[*axis] * per_point).inverse();
    if (*axis != axes.back()) sweep.assign(carried + domain_.field(kHPsi));
    if (*axis == axes.front()) {
      sweep.assign(carried + Value(terms.potential + terms.g * n) * psi);
      sweep.reduce(sums({n, real_dot(psi, carried), Expr::apply(Op::kAbs, terms.g) * n * n}));
    }
    hamiltonian_passes_.emplace_back(domain_, sweep.store(kHPsi), &tables_);
  }
}

// Transforms the axes in order, divides on the last, and comes back.
void GroundState::prepare_preconditioner(const Terms& terms) {
  const std::vector<int>& axes = hamiltonian_.axes();
  const Value psi = domain_.field(kPsi);
  const Value carried = Value::carried();
  const Value direction = domain_.field(kDirection);
  const Expr alpha = Expr::scalar(kAlpha);
  const Expr mu = Expr::scalar(kMu);
  const Value r = domain_.field(kHPsi) - Value(mu) * psi;
  const Expr excess = Expr::apply(Op::kMax, terms.potential + terms.g * abs_squared(psi) - mu, 0);
  const Expr w = Expr::apply(Op::kSqrt, alpha / (alpha + excess));
  Expr stiffness = alpha;
  for (const int axis : axes) stiffness = stiffness + terms.kinetic_energy[axis];
  const auto points = static_cast<double>(domain_.grid().whole().points());

  const int last = static_cast<int>(axes.size()) - 1;
  for (int i = -last; i <= last; ++i) {
    const int axis = axes[last - std::abs(i)];
    SweepSpec sweep = domain_.sweep(axis, hamiltonian_.basis(axis));
    if (i == -last) {
      sweep.assign(r).reduce(sums({real_dot(carried, domain_.field(kZ))})).multiply(w);
    } else {
      sweep.load(kZ);
    }
    if (i <= 0) sweep.forward();
    if (i == 0) sweep.multiply((1 / points) / stiffness);
    if (i >= 0) sweep.inverse();
    if (i == last) {
      sweep.multiply(w).reduce(
          sums({real_dot(r, carried), real_dot(r, direction), real_dot(psi, carried),
                real_dot(psi, direction), abs_squared(carried)}));
    }
    preconditioner_passes_.emplace_back(domain_, sweep.store(kZ), &tables_);
  }
}

// Forms the new direction, and the sums that give the energy along it.
void GroundState::prepare_search(const Terms& terms) {
  const Value psi = domain_.field(kPsi);
  const Value carried = Value::carried();
  const Value combination = Value(Expr::scalar(kOfPsi)) * psi +
                            Value(Expr::scalar(kOfDirection)) * domain_.field(kDirection);
  const Expr a = abs_squared(psi);
  const Expr b = real_dot(psi, carried);
  const Expr c = abs_squared(carried);
  const Expr& g = terms.g;
  for (const int axis : hamiltonian_.axes()) {
    SweepSpec sweep = domain_.sweep(axis, hamiltonian_.basis(axis));
    if (axis == hamiltonian_.axes().front()) {
      sweep.assign(combination - domain_.field(kZ));
      sweep.reduce(sums({c, (terms.potential + g * a) * c, g * a * a, g * a * b, g * a * c,
                         g * b * b, g * b * c, g * c * c}));
      sweep.store(kDirection);
    } else {
      sweep.load(kDirection);
    }
    sweep.forward().reduce(sums({terms.dispersion[axis] * (1 / hamiltonian_.points(axis)) * c}));
    search_passes_.emplace_back(domain_, sweep, &tables_);
  }
  PointwiseSpec move = domain_.pointwise(domain_.precision());
  move.outputs = {{kPsi, combination}};
  move_.emplace(domain_, move);
}

void GroundState::run(Pass& pass, Field* h_psi) {
  pass.run({&psi_, &z_, &direction_, h_psi}, scalars_);
}

void GroundState::apply_hamiltonian(Field& h_psi) {
  for (Pass& pass : hamiltonian_passes_) run(pass, &h_psi);
  double kinetic = 0;
  double kinetic_squared = 0;
  std::vector<double> totals;
  for (const Pass& pass : hamiltonian_passes_) {
    totals = pass.totals();
    kinetic += totals[0];
    kinetic_squared += totals[1];
  }
  psi_psi_ = totals[2];
  scalars_[kMu] = totals[3] / psi_psi_;
  const double lowest = hamiltonian_.lowest_kinetic_energy();
  const double sharpness = kinetic_squared / (kinetic + lowest * psi_psi_);
  scalars_[kAlpha] = kSharpnessWeight * sharpness + totals[4] / psi_psi_ + lowest;
}

void GroundState::measure_residual() {
  Field h_psi = domain_.make_field();
  apply_hamiltonian(h_psi);
  for (Pass& pass : preconditioner_passes_) run(pass, &h_psi);
  const std::vector<double> totals = preconditioner_passes_.back().totals();
  const std::span<const double> last = std::span(totals).last(5);
  previous_r_z_ = products_.r_z;
  products_ = {last[0], preconditioner_passes_.front().totals().front(), last[1], last[2], last[3],
               last[4]};
  residual_ = std::sqrt(products_.z_z / psi_psi_);
  if (!std::isfinite(residual_)) {
    throw NumericalError(
        fmt::format("the solve is no longer finite at iteration {}. Check the sizes of the "
                    "potential, g and norm, "
                    "or try double precision",
                    iteration_));
  }
}

// psi becomes the combination, scaled to the norm that the deck asks for.
void GroundState::move(double of_psi, double of_direction) {
  const double scale =
      std::sqrt(hamiltonian_.model().norm / (psi_psi_ * domain_.grid().cell_volume()));
  scalars_[kOfPsi] = scale * of_psi;
  scalars_[kOfDirection] = scale * of_direction;
  run(*move_);
}

void GroundState::move_to_minimum() {
  const Products& p = products_;
  double beta = iteration_ == 0 ? 0 : std::max((p.r_z - p.r_previous_z) / previous_r_z_, 0.0);
  if (!(beta * p.r_direction < p.r_z)) beta = 0;  // the direction would lead uphill
  scalars_[kOfDirection] = beta;
  scalars_[kOfPsi] = (p.psi_z - beta * p.psi_direction) / psi_psi_;
  for (Pass& pass : search_passes_) run(pass);

  const std::vector<double> local = search_passes_.front().totals();
  double d_h_d = local[1];
  for (const Pass& pass : search_passes_) d_h_d += pass.totals().back();
  const double s2 = psi_psi_ / local[0];  // gives the direction the norm of psi
  const double s = std::sqrt(s2);
  if (!std::isfinite(s)) return;  // what is left of the residual is rounding along psi
  const auto [aa, ab, ac, bb, bc, cc] =
      std::array{local[2], local[3], local[4], local[5], local[6], local[7]};
  const EnergyOnCircle energy{.slope = s * (beta * p.r_direction - p.r_z),
                              .stiffness = s2 * d_h_d - scalars_[kMu] * psi_psi_,
                              .gbb = s2 * bb,
                              .gbd = s * (s2 * bc - ab),
                              .gdd = s2 * (s2 * cc - 2 * ac) + aa};
  const double angle = energy.first_minimum();
  energy_lost_ -= energy.at(angle) / psi_psi_;
  move(std::cos(angle), s * std::sin(angle));
}

void GroundState::advance(Index steps) {
  // Vortices can creep downhill for long while the residual rises, so either counts as progress.
  const double rounding = domain_.precision() == Precision::kDouble
                              ? std::numeric_limits<double>::epsilon()
                              : std::numeric_limits<float>::epsilon();
  for (; steps > 0 && !finished(); --steps) {
    move_to_minimum();
    ++iteration_;
    measure_residual();
    if (residual_ < 0.9 * best_residual_ || energy_lost_ > rounding * scalars_[kAlpha]) {
      best_residual_ = residual_;
      energy_lost_ = 0;
      last_progress_ = iteration_;
    }
  }
}

bool GroundState::stalled() const { return iteration_ - last_progress_ >= kPatience; }

bool GroundState::finished() const {
  return residual_ <= stage_.tolerance || iteration_ >= stage_.max_iterations || stalled();
}

Row GroundState::diagnose(State state) {
  Row row = diagnostics_.measure(std::move(state), stage_.clock_at(0));
  row[kResidualColumn] = residual_;
  return row;
}

void GroundState::conclude(const Row& last) const {
  if (last.at("spectral_tail") > kResolvedTail && last.at("energy_interaction") < 0) {
    throw NumericalError(fmt::format(
        "the condensate collapsed to the scale of the grid (spectral_tail = {:.2g}). Either the "
        "attraction is too strong for a ground state to exist, or the grid needs more points",
        last.at("spectral_tail")));
  }
  if (residual_ <= stage_.tolerance) return;
  throw NumericalError(fmt::format(
      "the ground state did not converge: after {} iterations the residual is {:.2g}, above the "
      "tolerance {:g}. {}",
      iteration_, residual_, stage_.tolerance,
      stalled() ? "It has stopped falling; loosen the tolerance"
                : "Raise max_iterations, or loosen the tolerance"));
}

}  // namespace quench::gpe
