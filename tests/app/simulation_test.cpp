// A Simulation can be driven without a run directory.
#include "app/driver/simulation.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "kernels/cpu/backend.hpp"
#include "solvers/base/errors.hpp"
#include "tests/support/decks.hpp"
#include "tests/support/scratch_directory.hpp"

namespace quench::app {
namespace {

// The exact solution is u = exp(-t) sin(x).
constexpr const char* kDecayDeck = R"toml(
[grid]
points = [32]
x = [0, "2*pi"]

[equations]
u = "laplacian(u)"

[initial]
u = "sin(x)"

[[stage]]
method = "spectral"
duration = 0.5
dt = 0.05

[[stage]]
method = "spectral"
grid = { points = [48] }
duration = 0.5
dt = 0.05

[output]
integrals = { square = "u^2" }
)toml";

class SimulationTest : public testing::Test {
 protected:
  static void expect_decayed_sine(Simulation& simulation, double time, double tolerance) {
    const Grid& grid = simulation.domain().grid();
    const std::vector<std::complex<double>> u = simulation.field("u");
    ASSERT_EQ(u.size(), grid.points[0]);
    for (Index i = 0; i < grid.points[0]; ++i)
      EXPECT_NEAR(u[i].real(), std::exp(-time) * std::sin(grid.coordinate(0, i)), tolerance) << i;
  }

  std::unique_ptr<Backend> backend_ = cpu::make_backend(FftChoice::kAuto);
  io::Deck decay_ = io::parse_deck(kDecayDeck, "decay.toml");
};

TEST_F(SimulationTest, StopsWithinAStageAndGivesFieldsAndDiagnostics) {
  Simulation simulation(*decay_.problem, *backend_);
  simulation.start();
  EXPECT_EQ(simulation.advance_towards(4, 3), 3);
  simulation.advance_to(4);
  EXPECT_EQ(simulation.stepper().step(), 4);
  expect_decayed_sine(simulation, 0.2, 1e-12);
  EXPECT_NEAR(simulation.diagnostics().at("square"), std::numbers::pi * std::exp(-0.4), 1e-12);
  EXPECT_THROW(simulation.field("v"), InputError);
}

TEST_F(SimulationTest, MovesOntoANewGridAndLeavesNoFile) {
  const test::ScratchDirectory scratch;
  Simulation simulation(*decay_.problem, *backend_);
  for (simulation.start(); !simulation.finished(); simulation.next_stage(scratch.path()))
    simulation.advance_to(simulation.stage().end());
  EXPECT_EQ(simulation.domain().grid().points[0], 48);
  expect_decayed_sine(simulation, 1, 1e-4);
  EXPECT_TRUE(is_empty(scratch.path()));
  EXPECT_THROW(simulation.advance_to(1), std::logic_error);
}

TEST_F(SimulationTest, AdaptiveStepsLandOnTheTimeAskedFor) {
  const io::Deck deck = test::heat_deck({"stage=[{method='rkl2', duration=0.01}]"});
  Simulation simulation(*deck.problem, *backend_);
  simulation.start();
  simulation.advance_to(0.004);
  EXPECT_EQ(simulation.stepper().position(), 0.004);
  simulation.advance_to(1);
  EXPECT_EQ(simulation.stepper().position(), 0.01);
}

TEST_F(SimulationTest, DiagnosticsIncludeTheColumnsOfObservers) {
  const io::Deck deck = test::busy_deck({"output.vortices=true"});
  Simulation simulation(*deck.problem, *backend_);
  simulation.start();
  const DiagnosticsRow row = simulation.diagnostics();
  for (const char* column : {"vortex_length", "energy", "centre", "spot"})
    EXPECT_TRUE(row.contains(column)) << column;
}

}  // namespace
}  // namespace quench::app
