#include "solvers/gpe/evolution/propagator_reach.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/core/kinetic.hpp"
#include "solvers/operators/smooth_symbols.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::gpe {
namespace {

// A step that needs a deeper halo is divided. It would be several times the limit of resonance.
constexpr Index kDeepestLocalHalo = 64;
constexpr int kSampledModes = 4 * kDeepestLocalHalo;

struct SampledMode {
  double square;
  double wavenumber;
  std::complex<double> wave;  // exp(i k h)
};

const std::vector<SampledMode>& sampled_modes() {
  static const std::vector<SampledMode> modes = [] {
    std::vector<SampledMode> all;
    for (int mode = 0; mode < kSampledModes; ++mode) {
      const double waves = static_cast<double>(mode) / kSampledModes;
      all.push_back({smooth_square(waves).constant(), smooth_wavenumber(waves).constant(),
                     std::polar(1.0, 2 * std::numbers::pi * waves)});
    }
    return all;
  }();
  return modes;
}

// The factor of one step along one axis: exp(-(i + damping) (spread (k h)^2 - drift k h)).
struct StepFactor {
  double spread;
  double drift;
  double damping;

  // The sizes of the weights with which it adds up the points, from the farthest on one side to the
  // farthest on the other. Those that are mere rounding count as 0.
  [[nodiscard]] std::vector<double> weights() const {
    const std::vector<SampledMode>& modes = sampled_modes();
    std::vector<std::complex<double>> factors;
    factors.reserve(modes.size());
    for (const SampledMode& mode : modes) {
      factors.push_back(
          std::exp(-std::complex(damping, 1.0) * (spread * mode.square - drift * mode.wavenumber)));
    }
    const double rounding = 8 * epsilon(Precision::kDouble) * (1 + spread + drift);
    std::vector<double> sizes;
    for (int offset = kSampledModes / 2; offset < 3 * kSampledModes / 2; ++offset) {
      std::complex<double> sum = 0;
      for (int m = 0; m < kSampledModes; ++m)
        sum += factors[m] * modes[m * offset % kSampledModes].wave;
      const double size = std::abs(sum) / kSampledModes;
      sizes.push_back(size < rounding ? 0 : size);
    }
    return sizes;
  }

  // The distance beyond which two steps take less than `tolerance` from either side. The local
  // factor between them may have any phase, so the weights must not cancel.
  [[nodiscard]] Index reach(double tolerance) const {
    const std::vector<double> once = weights();
    std::vector<double> twice(2 * once.size() + 1);
    for (std::size_t i = 0; i < once.size(); ++i) {
      for (std::size_t j = 0; j < once.size(); ++j) twice[i + j] += once[i] * once[j];
    }
    double beyond = 0;
    for (Index distance = kSampledModes; distance > 0; --distance) {
      beyond += std::max(twice[kSampledModes + distance], twice[kSampledModes - distance]);
      if (!(beyond <= tolerance)) return distance;
    }
    return 0;
  }
};

double largest_size(const Expr& value, const Formula& coefficient, const Stage& stage) {
  const formula::Interval range = range_in_box(value, stage, 0, stage.duration);
  const double size = std::max(range.upper, -range.lower);
  if (std::isfinite(size)) return size;
  throw InputError(fmt::format(
      "{}: \"local_split_step\" sets its halo by the largest value of this during {}, and finds no "
      "bound. Limit it with min() and max(), or use \"split_step\"",
      coefficient.origin, stage.origin));
}

}  // namespace

Halo halo_of_local_steps(const Stage& stage, const Model& model, Precision precision) {
  // A thousand steps add up about ten times the error of one.
  const double tolerance = precision == Precision::kDouble ? 1e-13 : epsilon(precision);
  const Grid& grid = stage.grid;
  Halo halo{{kReachOfSmoothSymbols, kReachOfSmoothSymbols, kReachOfSmoothSymbols}, stage.duration};
  if (!stage.evolves()) return halo;
  halo.longest_dt =
      stage.is_adaptive()
          ? std::numbers::pi * model.hbar / Kinetic(grid, stage.boundaries, model).highest_energy()
          : stage.dt();
  const double damping = largest_size(real(model.damping), model.damping, stage);
  const auto reach_along = [&](int axis) {
    const double speed =
        largest_size(real(model.rotation) * Kinetic::lever(axis), model.rotation, stage) +
        largest_size(real(model.frame_velocity[axis]), model.frame_velocity[axis], stage);
    const double per_cell = halo.longest_dt / grid.spacing(axis);
    const StepFactor plain{
        per_cell * model.hbar / (2 * std::ranges::min(model.mass) * grid.spacing(axis)),
        per_cell * speed, 0};
    // So fast a wave would come round the sampled line.
    if (2 * std::numbers::pi * plain.spread + plain.drift > kDeepestLocalHalo)
      return kDeepestLocalHalo + 1;
    return std::max(
        {Index{kReachOfSmoothSymbols}, plain.reach(tolerance),
         damping > 0 ? StepFactor{plain.spread, plain.drift, damping}.reach(tolerance) : 0});
  };
  for (;; halo.longest_dt /= 2) {
    for (int axis = 0; axis < kAxes; ++axis) {
      if (Kinetic::can_be_cut(grid, axis)) halo.depth[axis] = reach_along(axis);
    }
    if (std::ranges::max(halo.depth) <= kDeepestLocalHalo) return halo;
  }
}

}  // namespace quench::gpe
