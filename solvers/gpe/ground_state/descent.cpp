#include "solvers/gpe/ground_state/descent.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/core/norms.hpp"
#include "solvers/gpe/ground_state/line_search.hpp"

namespace quench::gpe {
namespace {

// The products of a new direction that follow from earlier sums, and so need no kernel.
constexpr ResultName kPsiD{"psi_d"};
constexpr ResultName kDTPsi{"d_t_psi"};

}  // namespace

Descent::Descent(Domain& domain, Hamiltonian& hamiltonian, const Symmetry& symmetry, FieldSet psi)
    : domain_(domain),
      hamiltonian_(hamiltonian),
      psi_(std::move(psi)),
      z_(domain.make_fields(hamiltonian.components(), kComplex)),
      direction_(domain.make_fields(hamiltonian.components(), kComplex)),
      kernels_(domain, hamiltonian, symmetry) {
  for (int a = 0; a < hamiltonian.components(); ++a) {
    if (constraints_.each.empty() || constraints_.each[a] > 0) active_.push_back(a);
  }
}

void Descent::begin(Index step) {
  set_to_zero(domain_, pointers(z_));
  set_to_zero(domain_, pointers(direction_));
  first_step_ = last_progress_ = step;
  last_length_ = 1;
  energy_lost_ = 0;
  measure_residual(step);
  best_residual_ = residual_;
}

RestartState Descent::restart_state() {
  const auto sums = [&](std::initializer_list<ResultName> names) {
    RestartState state;
    for (const ResultName& sum : names) {
      const std::string name(sum.text);
      for (const int a : active_)
        state.numbers[component_name(name, a, hamiltonian_.components())] = &values(sum)[a];
    }
    return state;
  };
  RestartState state = restart_state_of("z", pointers(z_));
  state.add(restart_state_of("direction", pointers(direction_)));
  state.numbers = {{"alpha", &alpha_},
                   {"previous_r_z", &previous_r_z_},
                   {"last_length", &last_length_},
                   {"residual", &residual_},
                   {"best_residual", &best_residual_},
                   {"energy_lost", &energy_lost_},
                   {"last_progress", &last_progress_}};
  state.add(sums({kPsiPsi, kPsiTPsi, kRPreviousZ, kRZ, kRDirection, kPsiZ, kPsiDirection, kZTPsi,
                  kDirectionTPsi}));
  return state.add(
      sums({kMu.name})
          .add({.numbers = {{"descent_began", &first_step_}, {"held_back", &held_back_}}})
          .made_optional());
}

Bindings Descent::bindings(const Bindings& work) {
  Bindings all{{kPsi, psi_}, {kZ, pointers(z_)}, {kDirection, pointers(direction_)}, work};
  all.add(kAlpha, alpha_);
  for (const ScalarArg& scalar :
       {kMu, kMultiplier, kOfPsi, kOfDirection, kRateOfPsi, kRateOfDirection})
    all.add({scalar, values(scalar.name)});
  return all;
}

double Descent::total(const ResultName& name) {
  return std::accumulate(values(name).begin(), values(name).end(), 0.0);
}

void Descent::run(SpectralPipeline& kernel, int a, const Bindings& work,
                  std::initializer_list<ResultName> sums) {
  const Results results = kernel.run(bindings(work)).results();
  for (const ResultName& name : sums) values(name)[a] = results[name];
}

// Finds H psi, then alpha and mu, and then z.
void Descent::measure_residual(Index step) {
  constexpr double kSharpnessWeight = 4;  // in alpha; from 2 to 8 do about as well
  std::vector<Field> h_psi = domain_.make_fields(hamiltonian_.components(), kComplex);
  std::vector<Field> long_range =
      domain_.make_fields(hamiltonian_.long_range.work_fields(), kComplex);
  const Bindings work{{kHPsi, pointers(h_psi)}, {kLongRangeWork, pointers(long_range)}};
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

  values(kMultiplier.name) = values(kMu.name) =
      multipliers(constraints_, values(kPsiPsi), values(kPsiHPsi));
  previous_r_z_ = total(kRZ);
  for (const int a : active_)
    run(kernels_.precondition[a], a, work,
        {kRPreviousZ, kHeldBack, kRZ, kRDirection, kPsiZ, kPsiDirection, kZZ, kZTPsi,
         kDirectionTPsi});
  residual_ = std::sqrt(total(kZZ) / total(kPsiPsi));
  held_back_ = std::sqrt(total(kHeldBack) / total(kPsiPsi)) / alpha_;
  if (std::isfinite(residual_)) return;
  throw NumericalError(
      fmt::format("the solve is no longer finite at iteration {}. Check the sizes of the terms of "
                  "[gpe] and of the norm, or try double precision",
                  step));
}

// d = beta d - z, without the part that would change the constrained norms.
void Descent::update_direction(double beta, const Bindings& work) {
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
double Descent::place_trial(double length) {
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
double Descent::relative_size() {
  if (constraints_.each.empty()) return std::sqrt(total(kDD) / total(kPsiPsi));
  double largest = 0;
  for (const int a : active_) largest = std::max(largest, values(kDD)[a] / values(kPsiPsi)[a]);
  return std::sqrt(largest);
}

// One iteration: a Polak-Ribiere direction, and a line search along it.
void Descent::move_to_minimum(bool is_first) {
  std::vector<Field> long_range =
      domain_.make_fields(hamiltonian_.long_range.work_fields(), kComplex);
  const Bindings work(kLongRangeWork, pointers(long_range));
  const double r_z = total(kRZ);
  const double r_direction = total(kRDirection);
  double beta = is_first ? 0 : std::max((r_z - total(kRPreviousZ)) / previous_r_z_, 0.0);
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

void Descent::iterate(Index step) {
  move_to_minimum(step == first_step_);
  measure_residual(step + 1);
  // Vortices can creep downhill for long while the residual rises, so a fall in either
  // the residual or the energy counts as progress.
  if (residual_ < 0.9 * best_residual_ || energy_lost_ > epsilon(domain_.precision()) * alpha_) {
    best_residual_ = residual_;
    energy_lost_ = 0;
    last_progress_ = step + 1;
  }
}

}  // namespace quench::gpe
