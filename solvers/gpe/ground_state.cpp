#include "solvers/gpe/ground_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/arguments.hpp"
#include "solvers/gpe/interpolation.hpp"
#include "solvers/gpe/line_search.hpp"
#include "solvers/gpe/norms.hpp"
#include "solvers/gpe/spectral_kinetic.hpp"

namespace quench::gpe {
namespace {

using Products = GroundStateKernels::Products;

constexpr Index kPatience = 300;        // iterations without progress that make a stall
constexpr double kSharpnessWeight = 4;  // in alpha; from 2 to 8 do about as well

}  // namespace

// Each component has psi, z and the direction, and H psi for a while.
Workspace GroundState::workspace(const Model& model) {
  const FieldCount psi{.complex = model.components()};
  return {.peak = 4 * psi + FieldCount{.complex = Hamiltonian::work_fields_of(model)},
          .with_state = 3 * psi,
          .restart = 3 * psi};
}

GroundState::GroundState(Domain& domain, const Stage& stage, const Model& model,
                         std::vector<Field*> psi, const StartPoint& start_point)
    : domain_(domain),
      stage_(stage),
      hamiltonian_(stage, model, domain),
      psi_(std::move(psi)),
      z_(domain.make_fields(model.components(), kComplex)),
      direction_(domain.make_fields(model.components(), kComplex)),
      kernels_(domain, hamiltonian_),
      diagnostics_(domain, hamiltonian_,
                   std::make_unique<SpectralKineticDiagnostics>(domain, hamiltonian_)),

      components_(model.components()),
      iteration_(start_point.step) {
  for (int a = 0; a < model.components(); ++a) {
    if (model.norms.each.empty() || model.norms.each[a] > 0) active_.push_back(a);
  }

  hamiltonian_.fill(domain);

  if (start_point.saved != nullptr) {
    restore(domain, *start_point.saved, restart_state());
    return;
  }
  set_to_zero(domain, pointers(z_));
  set_to_zero(domain, pointers(direction_));
  measure_residual();
  best_residual_ = residual_;
}

RestartState GroundState::restart_state() {
  RestartState memory{{},
                      {{"alpha", &alpha_},
                       {"previous_r_z", &previous_r_z_},
                       {"last_length", &last_length_},
                       {"residual", &residual_},
                       {"best_residual", &best_residual_},
                       {"energy_lost", &energy_lost_},
                       {"last_progress", &last_progress_}}};
  memory.add(restart_state_of("psi", psi_)).add(restart_state_of("z", pointers(z_)));
  memory.add(restart_state_of("direction", pointers(direction_)));
  for (const int a : active_) {
    Products& products = components_[a].products;
    for (const auto& [name, number] : {std::pair{"psi_psi", &components_[a].psi_psi},
                                       {"psi_t_psi", &components_[a].psi_t_psi},
                                       {"r_previous_z", &products.r_previous_z},
                                       {"r_z", &products.r_z},
                                       {"r_direction", &products.r_direction},
                                       {"psi_z", &products.psi_z},
                                       {"psi_direction", &products.psi_direction},
                                       {"z_t_psi", &products.z_t_psi},
                                       {"direction_t_psi", &products.direction_t_psi}}) {
      memory.numbers[component_name(name, a, hamiltonian_.components())] = number;
    }
  }
  return memory;
}

Interpolation GroundState::interpolation() {
  return cubic_interpolation(stage_.grid, stage_.boundaries, hamiltonian_.components());
}

Bindings GroundState::bindings(const Bindings& work) {
  using Kernels = GroundStateKernels;
  Bindings all{{kPsi, psi_},
               {Kernels::kZ, pointers(z_)},
               {Kernels::kDirection, pointers(direction_)},
               work,
               {Kernels::kAlpha, alpha_}};
  for (int a = 0; const Component& component : components_) {
    all.add(Kernels::kMu[a], component.mu);
    all.add(Kernels::kOfPsi[a], component.of_psi);
    all.add(Kernels::kOfDirection[a], component.of_direction);
    all.add(Kernels::kRateOfPsi[a], component.rate_of_psi);
    all.add(Kernels::kRateOfDirection[a++], component.rate_of_direction);
  }
  return all;
}

std::vector<double> GroundState::norms() const {
  std::vector<double> all(components_.size());
  std::ranges::transform(components_, all.begin(), &Component::psi_psi);
  return all;
}

double GroundState::total(double Products::* product) const {
  double sum = 0;
  for (const Component& component : components_) sum += component.products.*product;
  return sum;
}

void GroundState::measure_residual() {
  std::vector<Field> h_psi = domain_.make_fields(hamiltonian_.components(), kComplex);
  std::vector<Field> work = domain_.make_fields(hamiltonian_.work_fields(), kComplex);
  const Bindings temporary{{GroundStateKernels::kHPsi, pointers(h_psi)},
                           {kDipolarWork, pointers(work)}};
  for (const int a : active_) {
    components_[a].of_psi = 1;
    components_[a].of_direction = 0;
  }
  kernels_.convolve(bindings(temporary));

  GroundStateKernels::Expectations sum{};
  std::vector<double> psi_h_psi(components_.size());
  for (const int a : active_) {
    const GroundStateKernels::Expectations found =
        kernels_.apply_hamiltonian(a, bindings(temporary));
    components_[a].psi_psi = found.psi_psi;
    components_[a].psi_t_psi = found.psi_t_psi;
    psi_h_psi[a] = found.psi_h_psi;
    sum.psi_psi += found.psi_psi;
    sum.kinetic += found.kinetic;
    sum.kinetic_squared += found.kinetic_squared;
    sum.strength += found.strength;
  }
  const double lowest = hamiltonian_.kinetic.lowest_energy();
  const double sharpness = sum.kinetic_squared / (sum.kinetic + lowest * sum.psi_psi);
  alpha_ = kSharpnessWeight * sharpness + sum.strength / sum.psi_psi + lowest;

  const std::vector<double> mu = multipliers(hamiltonian_.model.norms, norms(), psi_h_psi);
  previous_r_z_ = total(&Products::r_z);
  for (const int a : active_) {
    components_[a].mu = mu[a];
    components_[a].products = kernels_.precondition(a, bindings(temporary));
  }
  residual_ = std::sqrt(total(&Products::z_z) / sum.psi_psi);
  if (std::isfinite(residual_)) return;
  throw NumericalError(
      fmt::format("the solve is no longer finite at iteration {}. Check the sizes of the terms of "
                  "[gpe] and of the norm, or try double precision",
                  iteration_));
}

// The direction becomes beta times itself less z, without the part that would change the norms.
std::vector<GroundState::Line> GroundState::update_direction(double beta, const Bindings& work) {
  std::vector<double> overlaps(components_.size());
  for (const int a : active_)
    overlaps[a] = components_[a].products.psi_z - beta * components_[a].products.psi_direction;
  const std::vector<double> of_psi = multipliers(hamiltonian_.model.norms, norms(), overlaps);
  std::vector<Line> lines(components_.size());
  for (const int a : active_) {
    const Products& products = components_[a].products;
    components_[a].of_psi = of_psi[a];
    components_[a].of_direction = beta;
    lines[a] = {
        of_psi[a] * components_[a].psi_psi - overlaps[a],
        of_psi[a] * components_[a].psi_t_psi + beta * products.direction_t_psi - products.z_t_psi,
        kernels_.update_direction(a, bindings(work))};
  }
  return lines;
}

// The trial state becomes psi + length d, with each component scaled to keep the norms. Gives the
// product of its rate of change with T times it.
double GroundState::place_trial(std::span<const Line> lines, double length) {
  const double volume = domain_.grid().cell_volume();
  std::vector<double> trial_norms(components_.size());
  std::vector<double> growths(components_.size());
  for (const int a : active_) {
    growths[a] = (lines[a].psi_d + length * lines[a].direction.d_d) * volume;
    trial_norms[a] =
        (components_[a].psi_psi + length * lines[a].psi_d) * volume + length * growths[a];
  }
  const std::vector<double> scales = scales_to(hamiltonian_.model.norms, trial_norms);
  for (const int a : active_) {
    trial_norms[a] *= scales[a] * scales[a];
    growths[a] *= scales[a] * scales[a];
  }
  const std::vector<double> shrinking = multipliers(hamiltonian_.model.norms, trial_norms, growths);
  double slope = 0;
  for (const int a : active_) {
    const double p = components_[a].of_psi = scales[a];
    const double q = components_[a].of_direction = scales[a] * length;
    const double dp = components_[a].rate_of_psi = -shrinking[a] * p;
    const double dq = components_[a].rate_of_direction = p - shrinking[a] * q;
    slope += p * dp * components_[a].psi_t_psi + (p * dq + q * dp) * lines[a].d_t_psi +
             q * dq * lines[a].direction.d_t_d;
  }
  return slope;
}

// The size of the direction beside that of psi. A component whose norm is held counts however small
// that is.
double GroundState::relative_size(std::span<const Line> lines) const {
  double d_d = 0;
  double psi_psi = 0;
  double largest = 0;
  for (const int a : active_) {
    d_d += lines[a].direction.d_d;
    psi_psi += components_[a].psi_psi;
    largest = std::max(largest, lines[a].direction.d_d / components_[a].psi_psi);
  }
  return std::sqrt(hamiltonian_.model.norms.each.empty() ? d_d / psi_psi : largest);
}

void GroundState::move_to_minimum() {
  std::vector<Field> work = domain_.make_fields(hamiltonian_.work_fields(), kComplex);
  const Bindings temporary(kDipolarWork, pointers(work));
  const double r_z = total(&Products::r_z);
  const double r_direction = total(&Products::r_direction);
  double beta =
      iteration_ == 0 ? 0 : std::max((r_z - total(&Products::r_previous_z)) / previous_r_z_, 0.0);
  if (!(beta * r_direction < r_z)) beta = 0;  // the direction would lead uphill
  const std::vector<Line> lines = update_direction(beta, temporary);
  const double size = relative_size(lines);
  const double first_slope = beta * r_direction - r_z;
  if (!std::isnormal(size) || first_slope >= 0)
    return;  // what is left of the residual is rounding along psi

  const auto slope_at = [&](double distance) {
    const double of_motion = place_trial(lines, distance / size);
    kernels_.convolve(bindings(temporary));
    return of_motion + kernels_.slope(bindings(temporary));
  };
  last_length_ = first_minimum(slope_at, first_slope, last_length_ * size) / size;
  const std::vector<double> psi_psi = norms();
  energy_lost_ -= first_slope * last_length_ / std::reduce(psi_psi.begin(), psi_psi.end());
  place_trial(lines, last_length_);
  for (const int a : active_) kernels_.move(a, bindings(temporary));
}

void GroundState::advance(Index steps) {
  // Vortices can creep downhill for long while the residual rises, so either counts as progress.
  const double rounding = epsilon(domain_.precision());
  for (; steps > 0 && !finished(); --steps) {
    move_to_minimum();
    ++iteration_;
    measure_residual();
    if (residual_ < 0.9 * best_residual_ || energy_lost_ > rounding * alpha_) {
      best_residual_ = residual_;
      energy_lost_ = 0;
      last_progress_ = iteration_;
    }
  }
}

bool GroundState::stalled() const { return iteration_ - last_progress_ >= kPatience; }

bool GroundState::finished() const {
  return residual_ <= solve_.tolerance || iteration_ >= solve_.max_iterations || stalled();
}

DiagnosticsRow GroundState::diagnose(State state) {
  DiagnosticsRow row = diagnostics_.measure(std::move(state), stage_.clock_at(0));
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
      iteration_, residual_, solve_.tolerance,
      stalled() ? "It has stopped falling; loosen the tolerance"
                : "Raise max_iterations, or loosen the tolerance"));
}

}  // namespace quench::gpe
