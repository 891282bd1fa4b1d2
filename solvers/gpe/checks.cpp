#include "solvers/gpe/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solvers/base/errors.hpp"
#include "solvers/problem/find_fault.hpp"

namespace quench::gpe {

namespace {

constexpr double kRelativeRounding = 1e-12;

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

}  // namespace

void check_model(const Stage& stage, const Model& model, Domain& domain, const Block& sample) {
  std::vector<Fault> faults;
  add_asymmetries(model.g, "symmetric", faults);
  add_asymmetries(model.coupling, "Hermitian", faults);
  // The times to try, as shares of the stage. The last stops short of the end, where a ramp to 0
  // may overshoot by rounding.
  constexpr std::array kShares{0.0, 0.137, 0.382, 0.618, 1 - 1e-9};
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
