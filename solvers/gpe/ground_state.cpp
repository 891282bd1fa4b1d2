#include "solvers/gpe/ground_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/arguments.hpp"
#include "solvers/gpe/line_search.hpp"
#include "solvers/gpe/norms.hpp"

namespace quench::gpe {
namespace {

// The products of a new direction that follow from earlier sums, and so need no kernel.
constexpr ResultName kPsiD{"psi_d"};
constexpr ResultName kDTPsi{"d_t_psi"};

}  // namespace

// Each component has psi, z and the direction, and H psi for a while.
Workspace GroundState::workspace(const Model& model) {
  const FieldCount psi{.complex = model.components()};
  return {.peak = 4 * psi + FieldCount{.complex = model.dipolar_work_fields()},
          .with_state = 3 * psi,
          .restart = 3 * psi};
}

GroundState::GroundState(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
                         const StartPoint& start)
    : GpeStepper(domain, stage, model, std::move(psi), start.step),
      z_(domain.make_fields(model.components(), kComplex)),
      direction_(domain.make_fields(model.components(), kComplex)),
      kernels_(domain, hamiltonian_) {
  diagnostics_.emplace(domain, hamiltonian_, spectral_kinetic(domain, hamiltonian_));
  for (int a = 0; a < model.components(); ++a) {
    if (model.norms.each.empty() || model.norms.each[a] > 0) active_.push_back(a);
  }

  hamiltonian_.fill(domain);

  if (start.saved != nullptr) {
    restore(domain, *start.saved, restart_state());
    return;
  }
  set_to_zero(domain, pointers(z_));
  set_to_zero(domain, pointers(direction_));
  measure_residual();
  best_residual_ = residual_;
}

RestartState GroundState::restart_state() {
  RestartState state = restart_state_of("psi", psi_);
  state.add(restart_state_of("z", pointers(z_)));
  state.add(restart_state_of("direction", pointers(direction_)));
  state.numbers = {{"alpha", &alpha_},
                   {"previous_r_z", &previous_r_z_},
                   {"last_length", &last_length_},
                   {"residual", &residual_},
                   {"best_residual", &best_residual_},
                   {"energy_lost", &energy_lost_},
                   {"last_progress", &last_progress_}};
  for (const ResultName& sum : {kPsiPsi, kPsiTPsi, kRPreviousZ, kRZ, kRDirection, kPsiZ,
                                kPsiDirection, kZTPsi, kDirectionTPsi}) {
    const std::string name(sum.text);
    for (const int a : active_)
      state.numbers[component_name(name, a, hamiltonian_.components())] = &values(sum)[a];
  }
  return state;
}

Bindings GroundState::bindings(const Bindings& work) {
  Bindings all{{kPsi, psi_}, {kZ, pointers(z_)}, {kDirection, pointers(direction_)}, work};
  all.add(kAlpha, alpha_);
  for (const ScalarArg& scalar : {kMu, kOfPsi, kOfDirection, kRateOfPsi, kRateOfDirection})
    all.add({scalar, values(scalar.name)});
  return all;
}

double GroundState::total(const ResultName& name) {
  return std::accumulate(values(name).begin(), values(name).end(), 0.0);
}

void GroundState::run(SpectralPipeline& kernel, int a, const Bindings& work,
                      std::initializer_list<ResultName> sums) {
  const Results results = kernel.run(bindings(work)).results();
  for (const ResultName& name : sums) values(name)[a] = results[name];
}

// Finds H psi, then alpha and mu, and then z.
void GroundState::measure_residual() {
  constexpr double kSharpnessWeight = 4;  // in alpha; from 2 to 8 do about as well
  std::vector<Field> h_psi = domain_.make_fields(hamiltonian_.components(), kComplex);
  std::vector<Field> dipolar =
      domain_.make_fields(hamiltonian_.model.dipolar_work_fields(), kComplex);
  const Bindings work{{kHPsi, pointers(h_psi)}, {kDipolarWork, pointers(dipolar)}};
  for (const int a : active_) {
    values(kOfPsi.name)[a] = 1;
    values(kOfDirection.name)[a] = 0;
  }
  if (kernels_.convolve) kernels_.convolve->run(bindings(work));
  for (const int a : active_)
    run(kernels_.apply_hamiltonian[a], a, work,
        {kPsiPsi, kPsiTPsi, kPsiHPsi, kKinetic, kKineticSquared, kStrength});
  const double lowest = hamiltonian_.kinetic.lowest_energy();
  const double sharpness = total(kKineticSquared) / (total(kKinetic) + lowest * total(kPsiPsi));
  alpha_ = kSharpnessWeight * sharpness + total(kStrength) / total(kPsiPsi) + lowest;

  values(kMu.name) = multipliers(constraints_, values(kPsiPsi), values(kPsiHPsi));
  previous_r_z_ = total(kRZ);
  for (const int a : active_)
    run(kernels_.precondition[a], a, work,
        {kRPreviousZ, kRZ, kRDirection, kPsiZ, kPsiDirection, kZZ, kZTPsi, kDirectionTPsi});
  residual_ = std::sqrt(total(kZZ) / total(kPsiPsi));
  if (std::isfinite(residual_)) return;
  throw NumericalError(
      fmt::format("the solve is no longer finite at iteration {}. Check the sizes of the terms of "
                  "[gpe] and of the norm, or try double precision",
                  step_));
}

// d = beta d - z, without the part that would change the constrained norms.
void GroundState::update_direction(double beta, const Bindings& work) {
  std::vector<double> overlaps(psi_.size());
  for (const int a : active_) overlaps[a] = values(kPsiZ)[a] - beta * values(kPsiDirection)[a];
  const std::vector<double> of_psi = multipliers(constraints_, values(kPsiPsi), overlaps);
  for (const int a : active_) {
    values(kOfPsi.name)[a] = of_psi[a];
    values(kOfDirection.name)[a] = beta;
    values(kPsiD)[a] = of_psi[a] * values(kPsiPsi)[a] - overlaps[a];
    values(kDTPsi)[a] =
        of_psi[a] * values(kPsiTPsi)[a] + beta * values(kDirectionTPsi)[a] - values(kZTPsi)[a];
    run(kernels_.update_direction[a], a, work, {kDD, kDTD});
  }
}

// Sets the trial state to psi + length d, with each component scaled to meet the constraints. Gives
// the product of the trial state's derivative with T times that state.
double GroundState::place_trial(double length) {
  const double volume = domain_.grid().cell_volume();
  std::vector<double> norms(psi_.size());
  std::vector<double> growths(psi_.size());
  for (const int a : active_) {
    growths[a] = (values(kPsiD)[a] + length * values(kDD)[a]) * volume;
    norms[a] = (values(kPsiPsi)[a] + length * values(kPsiD)[a]) * volume + length * growths[a];
  }
  const std::vector<double> scales = scales_to(constraints_, norms);
  for (const int a : active_) {
    norms[a] *= scales[a] * scales[a];
    growths[a] *= scales[a] * scales[a];
  }
  const std::vector<double> shrinking = multipliers(constraints_, norms, growths);
  double slope = 0;
  for (const int a : active_) {
    const double p = values(kOfPsi.name)[a] = scales[a];
    const double q = values(kOfDirection.name)[a] = scales[a] * length;
    const double dp = values(kRateOfPsi.name)[a] = -shrinking[a] * p;
    const double dq = values(kRateOfDirection.name)[a] = p - shrinking[a] * q;
    slope += p * dp * values(kPsiTPsi)[a] + (p * dq + q * dp) * values(kDTPsi)[a] +
             q * dq * values(kDTD)[a];
  }
  return slope;
}

// |d| / |psi|. A component with a norm of its own counts in full, however small that norm is.
double GroundState::relative_size() {
  if (constraints_.each.empty()) return std::sqrt(total(kDD) / total(kPsiPsi));
  double largest = 0;
  for (const int a : active_) largest = std::max(largest, values(kDD)[a] / values(kPsiPsi)[a]);
  return std::sqrt(largest);
}

// One iteration: a Polak-Ribiere direction, and a line search along it.
void GroundState::move_to_minimum() {
  std::vector<Field> dipolar =
      domain_.make_fields(hamiltonian_.model.dipolar_work_fields(), kComplex);
  const Bindings work(kDipolarWork, pointers(dipolar));
  const double r_z = total(kRZ);
  const double r_direction = total(kRDirection);
  double beta = step_ == 0 ? 0 : std::max((r_z - total(kRPreviousZ)) / previous_r_z_, 0.0);
  if (!(beta * r_direction < r_z)) beta = 0;  // the direction would lead uphill
  update_direction(beta, work);
  const double size = relative_size();
  const double first_slope = beta * r_direction - r_z;
  // Without a way downhill, what is left of the residual is rounding along psi.
  if (!std::isnormal(size) || first_slope >= 0) return;

  const auto slope_at = [&](double distance) {
    const double kinetic_slope = place_trial(distance / size);
    if (kernels_.convolve) kernels_.convolve->run(bindings(work));
    return kinetic_slope + kernels_.slope->run(bindings(work)).results()[kSlope];
  };
  last_length_ = first_minimum(slope_at, first_slope, last_length_ * size) / size;
  const std::vector<double>& psi_psi = values(kPsiPsi);
  energy_lost_ -= first_slope * last_length_ / std::reduce(psi_psi.begin(), psi_psi.end());
  place_trial(last_length_);
  for (const int a : active_) kernels_.move[a].run(bindings(work));
}

void GroundState::advance(Index steps) {
  // Vortices can creep downhill for long while the residual rises, so a fall in either
  // the residual or the energy counts as progress.
  const double rounding = epsilon(domain_.precision());
  for (; steps > 0 && !finished(); --steps) {
    move_to_minimum();
    ++step_;
    measure_residual();
    if (residual_ < 0.9 * best_residual_ || energy_lost_ > rounding * alpha_) {
      best_residual_ = residual_;
      energy_lost_ = 0;
      last_progress_ = step_;
    }
  }
}

bool GroundState::finished() const {
  return residual_ <= solve_.tolerance || step_ >= solve_.max_iterations || stalled();
}

DiagnosticsRow GroundState::diagnose(State state) {
  DiagnosticsRow row = GpeStepper::diagnose(std::move(state));
  row[kResidualColumn] = residual_;
  return row;
}

void GroundState::conclude(const DiagnosticsRow& last) const {
  if (last.at("spectral_tail") > kResolvedTail &&
      last.at("energy_interaction") + last.at("energy_dipolar") < 0) {
    throw NumericalError(fmt::format(
        "the condensate collapsed to the scale of the grid (spectral_tail = {:.2g}). Either the "
        "attraction is too strong for a ground state to exist, or the grid needs more points",
        last.at("spectral_tail")));
  }
  if (residual_ <= solve_.tolerance) return;
  throw NumericalError(fmt::format(
      "the ground state did not converge: after {} iterations the residual is {:.2g}, above the "
      "tolerance {:g}. {}",
      step_, residual_, solve_.tolerance,
      stalled() ? "It has stopped falling; loosen the tolerance"
                : "Raise max_iterations, or loosen the tolerance"));
}

}  // namespace quench::gpe
