#include "solvers/gpe/ground_state/saddle_test.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/core/norms.hpp"
#include "solvers/gpe/ground_state/flat_curvature.hpp"
#include "solvers/gpe/ground_state/state_symmetry.hpp"

namespace quench::gpe {
namespace {

constexpr ArrayArg kResidual = ArrayArg::field("residual", kComplex);

constexpr ScalarArg kShift{"shift"};
constexpr ScalarArg kLength{"length"};
constexpr ScalarArg kDrawOffset{"draw_offset"};
constexpr ScalarArg kOfIPsi{"of_i_psi"};

constexpr ResultName kCurvature{"curvature"};  // <d|A|d>
constexpr ResultName kPsiR{"psi_r"};
constexpr ResultName kIPsiR{"i_psi_r"};
constexpr ResultName kLargestD{"largest_d"};  // these two are squares
constexpr ResultName kLargestPsi{"largest_psi"};

// r = noise of unit variance - of_i_psi i psi. Under a winding the noise is round, because the test
// must not break the cloud into lumps, which could not be stationary with that phase.
KernelSpec noise_kernel(const Grid& grid, const Symmetry& symmetry, int a) {
  std::array counters{Expr::index(0), Expr::index(1), Expr::index(2) + kDrawOffset};
  if (symmetry.has_winding) {
    const double cell = std::max(grid.spacing(0), grid.spacing(1));
    counters[0] = Expr::apply(Op::kFloor, abs(from_winding_centre(grid)) / (1.01 * cell));
    counters[1] = 0;
  }
  const auto draw = [&](int key) { return std::sqrt(12.0) * (Expr::draw(key, counters) - 0.5); };
  const Value noise = symmetry.has_winding ? winding_phase(grid, symmetry.winding[a]) * draw(1)
                                           : Value(draw(1), draw(2));
  const Value psi = kPsi[a].value();
  const Value i_psi(-psi.im, psi.re);
  const Value r = noise - i_psi * Expr(kOfIPsi);
  return {"saddle_noise",
          {{kResidual[a], r}},
          {sum_of(kPsiR, real_dot(psi, r)), sum_of(kIPsiR, real_dot(i_psi, r))}};
}

}  // namespace

RestartState SaddleTest::Progress::restart_state(int components) {
  RestartState state{
      .numbers = {{"test_shift", &shift}, {"test_r_z", &r_z}, {"test_iterations", &iterations}}};
  for (int a = 0; a < components; ++a)
    state.numbers[component_name("test_multiplier", a, components)] = &multiplier[a];
  return state;
}

SaddleTest::SaddleTest(Domain& domain, const Hamiltonian& hamiltonian, const Symmetry& symmetry,
                       FieldSet psi, Descent& descent, Progress& progress)
    : domain_(domain),
      hamiltonian_(hamiltonian),
      symmetry_(symmetry),
      psi_(std::move(psi)),
      descent_(descent),
      progress_(progress) {
  const Values state = loads(kPsi, hamiltonian.components());
  const Values d = loads(kDirection, hamiltonian.components());
  const Values local_image = descent.kernels().local_image(state);
  const Value carried = Value::carried();
  for (int a = 0; a < hamiltonian.components(); ++a) {
    draw_noise_.emplace_back(domain, noise_kernel(domain.grid(), symmetry, a));

    // A d = (T - mu + shift) d + the change of the local terms, at a fixed long-range potential.
    // The sweeps before the last are those of H psi, so under that name they are not compiled
    // again.
    SpectralPipeline& hessian =
        apply_hessian_.emplace_back(domain, "hamiltonian", &hamiltonian.cache);
    descent.kernels().apply_kinetic(hessian, a, kDirection);
    hessian.assign({carried + change_along(kDirection, local_image[a]) + d[a] * (kShift - kMu[a])});
    hessian.reduce({sum_of(kCurvature, real_dot(d[a], carried)),
                    max_of(kLargestD, abs_squared(d[a])),
                    max_of(kLargestPsi, abs_squared(state[a]))});
    hessian.store().end();

    // r += length (A d + the change of the long-range potential times psi) - multiplier psi
    const Value image = kHPsi[a].value() + state[a] * hamiltonian.long_range.potential(a);
    const Value r = kResidual[a].value() + image * Expr(kLength) - state[a] * Expr(kMultiplier[a]);
    update_residual_.emplace_back(domain, KernelSpec{"saddle_residual",
                                                     {{kResidual[a], r}},
                                                     {sum_of(kPsiR, real_dot(state[a], r))},
                                                     domain.precision()});
  }
  if (hamiltonian.long_range.empty()) return;
  SpectralPipeline& convolve =
      convolve_change_.emplace(domain, "long_range_potential", &hamiltonian.cache);
  std::vector<Expr> changes(state.size());
  for (std::size_t a = 0; a < state.size(); ++a) changes[a] = 2 * real_dot(state[a], d[a]);
  const LongRange::Potentials potentials = hamiltonian.long_range.convolve(convolve, 0, changes);
  Expr curvature = 0;
  for (int a = 0; a < hamiltonian.components(); ++a)
    curvature = curvature + potentials.of(a) * real_dot(state[a], d[a]);
  convolve.reduce({sum_of(kCurvature, curvature)}).store().end();
}

void SaddleTest::set_multipliers(std::span<const double> psi_r) {
  std::ranges::copy(multipliers(hamiltonian_.model.norms, descent_.psi_psi(), psi_r),
                    progress_.multiplier.begin());
}

// The noise leaves out the phases that cost nothing, which the iterations would be slow to fit.
void SaddleTest::begin(std::uint64_t draw) {
  constexpr std::uint64_t kOffsets = 1 << 30;
  const FieldSet residual = descent_.z();
  const std::size_t count = psi_.size();
  std::vector<double> psi_r(count);
  std::vector<double> i_psi_r(count);
  const auto draw_without = [&](const std::vector<double>& of_i_psi) {
    for (const int a : descent_.active()) {
      const auto offset = static_cast<double>(point_math::scramble(draw + a) % kOffsets);
      const Bindings all{
          {kPsi, psi_}, {kResidual, residual}, {kDrawOffset, offset}, {kOfIPsi, of_i_psi[a]}};
      const Results sums = draw_noise_[a].run(all).results();
      psi_r[a] = sums[kPsiR];
      i_psi_r[a] = sums[kIPsiR];
    }
  };
  draw_without(std::vector<double>(count));
  const Norms phases{.each = std::vector<double>(hamiltonian_.model.mixes() ? 0 : count, 1)};
  draw_without(multipliers(phases, descent_.psi_psi(), i_psi_r));
  project_parities(domain_, symmetry_, residual);
  const double flat = flat_curvature(domain_, hamiltonian_, psi_, descent_.residual());
  progress_ = {.shift = flat * descent_.alpha()};
  set_multipliers(psi_r);
}

SaddleTest::Verdict SaddleTest::iterate() {
  // Each mode starts with about 1 in alpha <r|z>. The chance that it has less than this is 1e-3.
  constexpr double kFitted = 1e-6;
  // So many iterations find a curvature of about -1e-5 alpha even among countless soft modes.
  constexpr Index kMostIterations = 2000;
  GroundStateKernels& kernels = descent_.kernels();
  const std::vector<int>& active = descent_.active();
  const std::size_t count = psi_.size();
  std::vector<Field> work = domain_.make_fields(hamiltonian_.components(), kComplex);
  std::vector<Field> long_range =
      domain_.make_fields(hamiltonian_.long_range.work_fields(), kComplex);
  const Bindings common{{kPsi, psi_},
                        {kDirection, descent_.direction()},
                        {kLongRangeWork, pointers(long_range)},
                        {kAlpha, descent_.alpha()},
                        {kMu, descent_.mu()},
                        {kMultiplier, progress_.multiplier},
                        {kShift, progress_.shift}};
  const auto combining = [&](std::span<const double> of_psi, double of_direction) {
    return Bindings{{kOfPsi, of_psi}, {kOfDirection, std::vector(count, of_direction)}};
  };
  const std::vector<double> ones(count, 1);

  // The residual lies in the descent's z. The work fields hold its preconditioned form, and then A
  // d.
  const Bindings with_z{common, {kHPsi, descent_.z()}, {kZ, pointers(work)}};
  if (kernels.convolve) kernels.convolve->run({common, combining(ones, 0)});
  std::vector<Results> sums(count);
  double r_z = 0;
  for (const int a : active) r_z += (sums[a] = kernels.precondition[a].run(with_z).results())[kRZ];
  if (r_z * descent_.alpha() < kFitted) return Verdict::kMinimum;

  const double beta = progress_.iterations == 0 ? 0 : r_z / progress_.r_z;
  std::vector<double> overlaps(count);
  for (const int a : active) overlaps[a] = sums[a][kPsiZ] - beta * sums[a][kPsiDirection];
  const Bindings turning{
      with_z, combining(multipliers(hamiltonian_.model.norms, descent_.psi_psi(), overlaps), beta)};
  for (const int a : active) kernels.update_direction[a].run(turning);

  const Bindings with_image{common, {kHPsi, pointers(work)}, {kResidual, descent_.z()}};
  double curvature = 0;
  for (const int a : active)
    curvature += (sums[a] = apply_hessian_[a].run(with_image).results())[kCurvature];
  if (convolve_change_) curvature += convolve_change_->run(common).results()[kCurvature];
  if (!std::isfinite(curvature)) {
    throw NumericalError(
        "the energy's second derivative is not finite, so the state cannot be tested for a saddle. "
        "Check the terms of [gpe] at low densities, or try double precision");
  }
  if (curvature <= 0) {
    const Bindings leaving{common, combining(ones, distance_to_leave(sums))};
    for (const int a : active) kernels.move[a].run(leaving);
    return Verdict::kSaddle;
  }

  const Bindings stepping{with_image, {kLength, r_z / curvature}};
  for (const int a : active) overlaps[a] = update_residual_[a].run(stepping).results()[kPsiR];
  set_multipliers(overlaps);
  progress_.r_z = r_z;
  return ++progress_.iterations < kMostIterations ? Verdict::kOpen : Verdict::kMinimum;
}

// Next to a weak saddle the residual is below any tolerance, so the step is a finite one: a tenth
// of the peak of psi. A component with a norm of its own is held to its own peak.
double SaddleTest::distance_to_leave(std::span<const Results> peaks) const {
  constexpr double kShareOfPeak = 0.1;
  double of_all = 0;
  for (const int a : descent_.active()) of_all = std::max(of_all, peaks[a][kLargestPsi]);
  double ratio = 0;
  for (const int a : descent_.active()) {
    const double peak = hamiltonian_.model.norms.each.empty() ? of_all : peaks[a][kLargestPsi];
    ratio = std::max(ratio, peaks[a][kLargestD] / peak);
  }
  return kShareOfPeak / std::sqrt(ratio);
}

}  // namespace quench::gpe
