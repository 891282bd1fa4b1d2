// The terms of the equation alone and together: orders, conserved quantities, and whether H, the
// energy and the ground state belong to each other.
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <random>

#include "io/deck/deck.hpp"
#include "kernels/cpu/backend.hpp"
#include "tests/support/run.hpp"

namespace quench::test {
namespace {

using Settings = std::vector<std::string>;

constexpr const char* kSpinor = R"toml(
[parameters]
s = "t"
push = 0
gain = 0.2
bump = "(1 + cos(x - y)) * exp(i*sin(z))"

[grid]
points = [8, 6, 5]
x = ["-pi", "pi"]
y = ["-pi", "pi"]
z = ["-pi", "pi"]

[gpe]
components = 3
norm = 300
potential = "cos(x) + sin(y + z)/2"
g = 0.8

[initial]
normalize = false
psi1 = "0.7 + 0.3*exp(i*x) + 0.2*sin(y) + push*bump"
psi2 = "0.4*exp(i*(y - 1)) + 0.5*cos(z) - 2*push*bump"
psi3 = "0.5*i + 0.2*cos(x + y) + i*push*bump"

[[stage]]
duration = 0.2
dt = 0.02
)toml";

enum class Effect : std::uint8_t { kConserves, kProjects, kLoses, kDamps };

// A term of the equation, as overrides of a deck. Terms depend on time through the parameter s.
struct Term {
  Settings settings;
  Effect effect = Effect::kConserves;
};

const std::vector<Term>& terms() {
  static const std::vector<Term> all{
      {{"gpe.potential=['cos(x - 2*s)', 'sin(y)*s', 1]"}},
      {{"gpe.g=[[1, '0.3 + s', 0], ['0.3 + s', '0.5 + cos(x)/4', 0.2], [0, 0.2, 1.5]]"}},
      {{"gpe.mass=[1, 2, 0.7]"}},
      {{"gpe.extra_energy=(0.2 + s)*density^2.5/4 + density1^2*log(density1 + density3)/5"}},
      {{"gpe.dipolar={strength='1 + s', direction=['sin(1 + 2*s)', 0.5, 'cos(2*s)']}"}},
      {{"gpe.dipolar={strength=1.5, direction=[1, 0, 2], kernel='sphere'}"}},
      {{"gpe.coupling=[['s', 'exp(i*(x + 2*s))', 0.3], ['exp(-i*(x + 2*s))', 0, '0.7*i'], "
        "[0.3, '-0.7*i', 0.5]]"}},
      {{"gpe.spin_exchange=-0.6 + s + cos(y)/5"}},
      {{"gpe.rotation=0.4 + s"}},
      {{"gpe.frame_velocity=['cos(3*s)', 0.3, -0.5]"}},
      {{"gpe.cutoff=1.8"}, Effect::kProjects},
      {{"gpe.loss=['density^2/3', '(1 + s)*(1 + cos(x))', 'density1 - gain']"}, Effect::kLoses},
      {{"gpe.damping=0.2 + s/2", "gpe.chemical_potential=1 + s"}, Effect::kDamps},
      {{"gpe.damping=0.2 + s/2", "gpe.chemical_potential=hold_norm"}, Effect::kDamps}};
  return all;
}

Settings operator+(Settings a, const Settings& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Outcome run_spinor(const Settings& settings) {
  return run_problem(*io::parse_deck(kSpinor, "spinor.toml", settings).problem,
                     *cpu::make_backend(FftChoice::kAuto));
}

double measured_order(const Settings& settings, double dt) {
  const auto at = [&](double step) {
    return run_spinor(settings + Settings{fmt::format("stage.1.dt={}", step)}).state;
  };
  const Values middle = at(dt / 2);
  return std::log2(relative_error(at(dt), middle) / relative_error(middle, at(dt / 4)));
}

// Picks each term with probability 1/2, frozen in time.
Settings random_terms(std::mt19937& random, Effect most) {
  Settings settings{"parameters.s=0.3"};
  for (const Term& term : terms()) {
    if (random() % 2 == 0 && term.effect <= most) settings = settings + term.settings;
  }
  return settings;
}

std::string listed(const Settings& settings) {
  return fmt::format("{}", fmt::join(settings, "; "));
}

TEST(GpeTerms, EachTermAndEachPairIsOfSecondOrder) {
  for (std::size_t i = 0; i < terms().size(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const Settings both = terms()[j].settings + terms()[i].settings;
      EXPECT_NEAR(measured_order(both, 0.02), 2, 0.2) << listed(both);
    }
  }
}

TEST(GpeTerms, AllTogetherAreOfSecondOrderAtOddStepsToo) {
  Settings all{"stage.1.duration=0.1875"};
  for (const Term& term : terms()) all = all + term.settings;
  EXPECT_NEAR(measured_order(all, 0.0125), 2, 0.12);
}

TEST(GpeTerms, TheFourthOrderHoldsForEachTermAndForAllWithRotation) {
  Settings all;
  for (const Term& term : terms()) {
    if (term.effect == Effect::kDamps || term.effect == Effect::kProjects) continue;
    const Settings fourth = term.settings + Settings{"stage.1.method=split_step4"};
    EXPECT_NEAR(measured_order(fourth, 0.05), 4, 0.2) << listed(fourth);
    all = all + fourth;
  }
  EXPECT_NEAR(measured_order(all, 0.05), 4, 0.2);
}

TEST(GpeTerms, NormAndEnergyAreKeptWithoutLossOrDamping) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 10; ++trial) {
    const Settings settings = random_terms(random, Effect::kProjects);
    SCOPED_TRACE(listed(settings));
    const DiagnosticsRow start = run_spinor(settings + Settings{"stage.1.duration=1e-12"}).row;
    const DiagnosticsRow end = run_spinor(settings + Settings{"stage.1.dt=0.002"}).row;
    const bool projects = settings.back().starts_with("gpe.cutoff");
    EXPECT_NEAR(end.at("norm") / start.at("norm"), 1, projects ? 1e-9 : 1e-12);
    EXPECT_NEAR(end.at("energy"), start.at("energy"), 1e-5 * start.at("norm"));
  }
}

// A slow instability needs time to grow out of rounding, so these last some fifty times 1/(g n).
// Conservative terms must keep the norm and the energy. The others settle, and the state that they
// settle in must not depend on the step.
TEST(LongRuns, EachTermAndEachPairIsStable) {
  // Without gain, and with more repulsion than the dipoles attract, so that nothing runs away.
  const Settings frozen{"parameters.s=0.3", "parameters.gain=0", "gpe.g=1.6",
                        "stage.1.duration=30"};
  for (std::size_t i = 0; i < terms().size(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const Settings both = frozen + terms()[j].settings + terms()[i].settings;
      SCOPED_TRACE(listed(both));
      const Effect effect = std::max(terms()[i].effect, terms()[j].effect);
      const bool conserves = effect <= Effect::kProjects;
      DiagnosticsRow end;
      ASSERT_NO_THROW(end = run_spinor(both + Settings{"stage.1.dt=0.01"}).row);
      const DiagnosticsRow expected =
          run_spinor(both + Settings{conserves ? "stage.1.duration=1e-12" : "stage.1.dt=0.02"}).row;
      const double norm = expected.at("norm");
      const double tolerance = std::array{1e-10, 1e-4, 0.02, 0.02}.at(static_cast<int>(effect));
      EXPECT_NEAR(end.at("norm"), norm, tolerance * norm);
      EXPECT_NEAR(end.at("energy"), expected.at("energy"), (conserves ? 2e-3 : 0.05) * norm);
    }
  }
}

TEST(GpeTerms, HeldDampingKeepsTheNormAndLowersTheEnergy) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 6; ++trial) {
    const Settings settings = random_terms(random, Effect::kProjects) + terms().back().settings;
    SCOPED_TRACE(listed(settings));
    const DiagnosticsRow start = run_spinor(settings + Settings{"stage.1.duration=1e-12"}).row;
    const DiagnosticsRow end = run_spinor(settings).row;
    EXPECT_NEAR(end.at("norm") / start.at("norm"), 1, 1e-10);
    EXPECT_LT(end.at("energy"), start.at("energy") - 0.01 * start.at("norm"));
  }
}

TEST(GpeTerms, SpinExchangeKeepsTheMagnetizationUnderAZeemanShift) {
  const Settings settings{"gpe.spin_exchange=-2", "gpe.coupling=[[1.5,0,0],[0,0,0],[0,0,0.5]]"};
  const DiagnosticsRow start = run_spinor(settings + Settings{"stage.1.duration=0"}).row;
  const DiagnosticsRow end = run_spinor(settings).row;
  EXPECT_GT(std::fabs(end.at("norm2") - start.at("norm2")), 1);
  EXPECT_NEAR(end.at("norm1") - end.at("norm3"), start.at("norm1") - start.at("norm3"), 1e-10);
}

// The state moves as -i H psi, and the energy changes by 2 Re <change, H psi>.
TEST(GpeTerms, HPsiIsTheGradientOfTheEnergy) {
  constexpr double kSmall = 1e-7;
  constexpr double kPush = 1e-4;
  std::mt19937 random(3);
  for (int trial = 0; trial < 10; ++trial) {
    const Settings settings = random_terms(random, Effect::kConserves);
    SCOPED_TRACE(listed(settings));
    const auto pushed = [&](double push) {
      return run_spinor(settings +
                        Settings{"stage.1.duration=0", fmt::format("parameters.push={}", push)});
    };
    const Outcome middle = pushed(0);
    const Outcome more = pushed(kPush);
    const Outcome less = pushed(-kPush);
    const Values later =
        run_spinor(settings + Settings{fmt::format("stage.1.duration={}", kSmall)}).state;
    double change = 0;
    double expectation = 0;
    double points_norm = 0;
    for (std::size_t i = 0; i < later.size(); ++i) {
      const Complex h_psi = Complex(0, 1) * (later[i] - middle.state[i]) / kSmall;
      change += 2 * (conj(more.state[i] - less.state[i]) * h_psi).real();
      expectation += (conj(middle.state[i]) * h_psi).real();
      points_norm += std::norm(middle.state[i]);
    }
    const double norm = middle.row.at("norm");
    EXPECT_NEAR(change / points_norm, (more.row.at("energy") - less.row.at("energy")) / norm,
                1e-5 * kPush);
    EXPECT_NEAR(expectation / points_norm, middle.row.at("chemical_potential"), 1e-6);
  }
}

TEST(GpeTerms, AGroundStateOnlyTurnsItsPhase) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 5; ++trial) {
    const Settings settings = random_terms(random, Effect::kConserves);
    SCOPED_TRACE(listed(settings));
    Outcome ground = run_spinor(settings + Settings{"stage=[{kind='ground_state'}]"});
    EXPECT_LE(ground.row.at("residual"), 1e-8);
    const Outcome later = run_spinor(
        settings + Settings{"stage=[{kind='ground_state'}, {duration=0.001, dt=0.0001}]"});
    for (Complex& value : ground.state)
      value *= std::polar(1.0, -0.001 * ground.row.at("chemical_potential"));
    EXPECT_LT(relative_error(later.state, ground.state), 1e-7);
  }
}

}  // namespace
}  // namespace quench::test
