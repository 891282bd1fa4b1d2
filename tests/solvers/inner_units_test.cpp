// The CPU computes in double, so the program's tests cannot show that a kernel's intermediate
// values fit a float. These tests round every operation, or run the generated kernels.
#include <cmath>

#include "kernels/cpu/backend.hpp"
#include "solvers/gpe/problem.hpp"
#include "solvers/stage/formula_range.hpp"
#include "tests/support/decks.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/run.hpp"

namespace quench::test {
namespace {

io::Deck dysprosium_deck(const std::vector<std::string>& overrides) {
  constexpr const char* kDeck = R"toml(
precision = "single"

[parameters]
m = "163.929 * amu"
r2 = "x^2 + y^2 + z^2"
steps = { table = [[-5e-6, 1e-60], [-3e-6, 4e-60], [0, 2e-60], [1e-6, 0], [2e-6, 5e-60], [4e-6, 1e-60]] }

[grid]
points = [16, 16, 16]
x = [-4e-6, 4e-6]
y = [-4e-6, 4e-6]
z = [-4e-6, 4e-6]

[gpe]
units = "si"
mass = "m"
norm = 2000
potential = "m * (2*pi*60)^2 * r2 / 2"
g = "(3 + t / 1e-3) * 1e-51"
extra_energy = "1e-62 * density^2.5"
loss = "1e-39 * density^2"

[[stage]]
kind = "ground_state"
starts = 1
max_iterations = 3

[[stage]]
duration = 3e-5
dt = 1e-5

[output]
integrals = { steep = "dx(1e-51 * density^2)^2" }
)toml";
  return io::parse_deck(kDeck, "dysprosium.toml", overrides);
}

// A formula at x = y = z = `place`, with every value on the way rounded to that precision.
double evaluated(const Expr& formula, double place, double density, Precision precision) {
  const auto rounded = [&](const Expr& value) {
    return precision == Precision::kSingle ? Expr::apply(Op::kToSingle, value) : value;
  };
  const auto of_leaf = [&](const Expr& node) -> std::optional<Expr> {
    if (node.op() == Op::kCoordinate) return rounded(place);
    if (node.op() == Op::kVariable) return rounded(density);
    if (node.op() == Op::kScalar) return rounded(2e-5);
    return std::nullopt;
  };
  return Rewriter(of_leaf, rounded)(formula).constant();
}

TEST(InnerUnits, AFloatEvaluatesEachCoefficient) {
  for (const std::string energy : {
           "1e-51 * density^2",
           "1e-62 * density^2.5",
           "1e-58 * density^(7/3)",
           "1e-51 * density^(2 + t / 1e-3)",
           "1e-91 * density^4 / (1 + density / 1e20)",
           "1e-32 * density * log(density + 1e-9)",
           "1e-32 * density * log10(density / 1e25)",
           "1e-32 * sqrt(density^2 + 1e38 * r2^3 / 1e-36)",
           "1e60 * r2^6",
           "1e-11 * exp(-x^16 / (1.5e-6)^16)",
           "1e-11 / (1 + (x / 1e-7)^12)",
           "10^(t / 1e-3 - 51) * density^2",
           "exp(x / 1e-6 - 117) * density^2",
           "if(1e-51 * density > 2e-32, 1e-51, 3e-51) * density^2",
           "min(1e-51 * density, 2e-32) * density + 1e5 * (x > 1e-6)",
           "atan2(1e-71 * density, 1e-51) * abs(1e-51 * (density + i * 1e20)) * density",
           "1e9 * steps(x) * density^2",
           "1e9 * steps(t / 10) * density^2",
       }) {
    const io::Deck deck = dysprosium_deck({"gpe.extra_energy=" + energy});
    const auto& problem = dynamic_cast<const gpe::GpeProblem&>(*deck.problem);
    const gpe::Model& inner = problem.models.back();
    for (const auto& [place, density] : {std::pair{-1e-7, 3e20}, {1.4e-6, 1e19}, {-1.7e-6, 1e15}}) {
      const double expected = evaluated(gpe::real(problem.given_models.back().extra_energy), place,
                                        density, Precision::kDouble);
      const double actual = evaluated(gpe::real(inner.extra_energy), place,
                                      density / inner.units.density(), Precision::kSingle);
      EXPECT_NEAR(actual * inner.units.total_energy() / expected, 1, 3e-5)
          << energy << " " << place;
    }
  }
}

// Without the table's shape, the bounds would span all its rows and report jumps.
TEST(InnerUnits, BoundsStillRecogniseATable) {
  const io::Deck deck = dysprosium_deck({"gpe.g=steps(x / 10)"});
  const gpe::Model& inner = dynamic_cast<const gpe::GpeProblem&>(*deck.problem).models.back();
  const Interval range = range_in_box(gpe::real(inner.g[0][0]), deck.problem->stages.back(), 0, 0);
  const double unit = inner.units.energy / inner.units.density();
  EXPECT_NEAR(range.lower * unit / 1.2e-60, 1, 1e-12);
}

class SiDevices : public OnDevice {};
QUENCH_ON_DEVICES(SiDevices, kEmulatedForward, kGpu);

TEST_P(SiDevices, SinglePrecisionAgreesWithDouble) {
  const std::string line = "grid.points=[32, 1, 1]";  // which has the fewest kernels to compile
  const Outcome expected = run_problem(*dysprosium_deck({line, "precision=double"}).problem,
                                       *cpu::make_backend(FftChoice::kAuto));
  const Outcome actual = run_problem(*dysprosium_deck({line}).problem, backend());
  EXPECT_LT(relative_error(actual.state, expected.state), 1e-4);
  for (const char* column : {"norm", "energy_kinetic", "energy_potential", "energy_interaction",
                             "chemical_potential", "density_max", "steep"})
    EXPECT_NEAR(actual.row.at(column) / expected.row.at(column), 1, 1e-4) << column;
}

}  // namespace
}  // namespace quench::test
