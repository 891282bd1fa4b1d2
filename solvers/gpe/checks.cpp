#include "solvers/gpe/checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/core/nonlocal_kernel.hpp"
#include "solvers/problem/find_fault.hpp"
#include "solvers/problem/spectral_faults.hpp"

namespace quench::gpe {

namespace {

constexpr double kRelativeRounding = 1e-12;
// The times to try, as shares of the stage. The last stops short of the end, where a ramp to 0 may
// overshoot by rounding.
constexpr std::array kShares{0.0, 0.137, 0.382, 0.618, 1 - 1e-9};

constexpr ResultName kPole{"pole"};  // the least k^2 at which the symbol is not finite
constexpr ResultName kOddPart{"odd_part"};
constexpr ResultName kSymbolSize{"symbol_size"};

// Adds a fault for each entry that differs from the conjugate of its mirror image.
void add_asymmetries(const FormulaMatrix& matrix, const char* fault, std::vector<Fault>& faults) {
  for (std::size_t a = 0; a < matrix.size(); ++a) {
    for (std::size_t b = 0; b <= a; ++b) {
      const Value& lower = matrix[a][b].value;
      const Value& upper = matrix[b][a].value;
      if (lower.re.identity() == upper.re.identity() && lower.im.is(0) && upper.im.is(0)) continue;
      faults.push_back(
          {less(kRelativeRounding * (abs(lower) + abs(upper)), abs(lower - conj(upper))),
           a == b ? fmt::format("{}: the matrix is not {}: this entry is not real",
                                matrix[a][b].origin, fault)
                  : fmt::format("{}: the matrix is not {}: this entry does not match that in row "
                                "{}, column {}",
                                matrix[a][b].origin, fault, b + 1, a + 1)});
    }
  }
}

// Throws unless the symbol is finite at all modes but k = 0, and even.
void require_usable_symbol(Kernel& measure, const Formula& symbol, const Clock& clock,
                           const Block& sample) {
  constexpr double kRounding = 1e-9;
  const Results found = measure.run_on(sample, clock).results();
  const std::string when =
      symbol.value.uses().scalars ? fmt::format(" at t = {:g}", clock.time) : "";
  if (std::isfinite(found[kPole])) {
    throw InputError(fmt::format(
        "{}: the symbol is not finite at a mode with |k| = {:g}{}. Give it a value there with if()",
        symbol.origin, std::sqrt(found[kPole]), when));
  }
  if (found[kOddPart] > kRounding * found[kSymbolSize]) {
    throw InputError(fmt::format(
        "{}: the symbol is not even{}: the transform of a pair potential is the same at k and -k",
        symbol.origin, when));
  }
}

// Between walls the images are two boxes apart, which does not hide them from a potential such as
// gravity's. Its symbol still grows for waves that are much longer than the box.
void require_short_range(const Formula& symbol, const Stage& stage, const Clock& clock) {
  constexpr double kMostGrowth = 1.1;
  const Expr now = frozen(real(symbol), clock);
  for (const int axis : axes_in(NonlocalKernel::isolated_axes(stage))) {
    const auto size_at = [&](double radians_in_box) {
      std::array<double, kAxes> k{};
      k[axis] = radians_in_box / stage.grid.length(axis);
      return std::fabs(symbol_at(now, k));
    };
    if (!(size_at(0.01) > kMostGrowth * std::max(size_at(0.1), size_at(1)))) continue;
    throw InputError(fmt::format(
        "{}: the symbol grows without bound as k goes to 0, so the potential would reach through "
        "the walls along {}. Cut it off at a range R that spans the cloud, and is at most the "
        "box's length: in 3D, 1/k2 becomes (1 - cos(R*sqrt(k2))) / k2",
        symbol.origin, kAxisNames[axis]));
  }
}

}  // namespace

std::vector<Warning> check_nonlocal(const Stage& stage, const Model& model, Domain& domain,
                                    const Block& sample) {
  if (!model.has_nonlocal()) return {};
  const Formula& symbol = model.nonlocal;
  const AxisSet walls = NonlocalKernel::isolated_axes(stage);
  const WaveVector modes = Convolution(stage.grid, walls).modes();
  const Value value = modes.value_of(symbol.value);
  const Value opposite = WaveVector{{-modes.k[0], -modes.k[1], -modes.k[2]}}.value_of(symbol.value);
  Reductions extremes =
      within(non_finite(value.re + opposite.re), {min_of(kPole, modes.squared())});
  extremes.insert(extremes.end(),
                  {max_of(kOddPart, abs(value - opposite)), max_of(kSymbolSize, abs(value))});
  Kernel measure(domain, KernelSpec{"check_symbol", {}, extremes});
  for (const double share : kShares) {
    if (share > 0 && (!symbol.value.uses().scalars || stage.is_stationary())) break;
    const Clock clock = stage.clock_at(share * stage.end());
    require_usable_symbol(measure, symbol, clock, sample);
    require_short_range(symbol, stage, clock);
  }
  std::vector<Warning> warnings;
  if (walls == 0) warn_of_lost_limit(symbol, "the symbol", stage, warnings);
  return warnings;
}

void check_model(const Stage& stage, const Model& model, Domain& domain, const Block& sample) {
  std::vector<Fault> faults;
  add_asymmetries(model.g, "symmetric", faults);
  add_asymmetries(model.coupling, "Hermitian", faults);
  if (model.dipolar) add_asymmetries(model.dipolar->strength, "symmetric", faults);
  for (const Formula* formula : {&model.damping, &model.temperature})
    faults.push_back({less(real(*formula), 0), formula->origin + " is negative"});
  for (const double share : kShares) {
    const Clock clock = stage.clock_at(share * stage.end());
    for (const Fault& fault : faults) {
      const Expr now = frozen(fault.where, clock);
      if (!now.is_constant() || now.is(0)) continue;
      throw InputError(fault.what +
                       (fault.where.is_constant() ? "" : fmt::format(" at t = {:g}", clock.time)));
    }
    std::vector<Fault> placed;
    std::ranges::copy_if(faults, std::back_inserter(placed), [&](const Fault& fault) {
      return fault.where.uses().axes != 0 && (share == 0 || fault.where.uses().scalars);
    });
    if (const auto message = find_fault(domain, placed, clock, sample)) throw InputError(*message);
  }
}

}  // namespace quench::gpe
