// The program's tests hold the CPU to exact solutions. These hold every other back end to the CPU.
#include "tests/support/decks.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/run.hpp"

namespace quench::test {
namespace {

class HeatDevices : public OnDevice {};
QUENCH_ON_DEVICES(HeatDevices, kEmulatedForward, kGpu);

constexpr const char* kPart =
    "heat={solid='(x - 1.4)^2 + (y - 1)^2 > 0.4', conductivity='if(x < 1, 1, 30)', source='y'}";

TEST_P(HeatDevices, APartThatMeltsUnderABoilingCurve) {
  expect_as_on_the_cpu(
      *heat_deck({"grid.points=[9,8,3]", kPart, "heat.conductivity=1 + T*x + liquid_fraction",
                  "heat.latent_heat=2", "heat.melting_range=[0.4, 0.6]",
                  "boundary.surface={convection='1 + abs(T)', emissivity=1, ambient=3}",
                  "stage=[{duration=0.002, dt=0.001}]",
                  "output={probes={p=[0.8, 1, 0.4]}, maxima={peak='T_peak'}}"})
           .problem,
      backend(), 1e-12);
}

// There are as many materials as a MaterialIndex holds, and they differ along each axis, so that a
// cell's code takes two words.
TEST_P(HeatDevices, EightMaterialsAroundAHole) {
  expect_as_on_the_cpu(
      *heat_deck({"grid.points=[13,11,6]", kPart,
                  "heat.conductivity=['1 + floor(8*uniform())', '2^floor(8*uniform())/50', "
                  "'1/(1 + floor(8*uniform()))']",
                  "heat.capacity=2 + floor(8*uniform())"})
           .problem,
      backend(), 1e-13);
}

TEST_P(HeatDevices, CutCellsOfTwoMaterialsWithAContact) {
  const char* const materials =
      "heat.materials=[{name='a', where='x + y < 1.3', capacity=3}, "
      "{name='b', where='x + y > 1.3', capacity=1}]";
  expect_as_on_the_cpu(
      *heat_deck({"grid.points=[21,11,6]", kPart, "boundary.surface={temperature='x*t'}", materials,
                  "heat.contacts=[{between=['a', 'b'], resistance=0.1}]",
                  "stage=[{duration=0.002, dt=0.001}]"})
           .problem,
      backend(), 1e-12);
}

TEST_P(HeatDevices, TheGradientNearASlantedEdge) {
  expect_as_on_the_cpu(
      *heat_deck({"grid.points=[13,11,4]", kPart, "stage=[{duration=0.001, dt=0.001}]",
                  "output.integrals={steep='dx(T)^2', flow='flux_y^2 + flux_z^2'}"})
           .problem,
      backend(), 1e-11);
}

// The grid is too large for the multigrid's coarsest level, and its melting cells are left to
// Jacobi's method.
TEST_P(HeatDevices, ImplicitStepsOfAPartThatMelts) {
  expect_as_on_the_cpu(
      *heat_deck({"grid.points=[11,8,2]", kPart, "heat.capacity=1 + T^2", "heat.latent_heat=2",
                  "heat.melting_range=[0.5, 0.5]", "output.maxima={peak='T_peak'}",
                  "stage=[{duration=0.002, tolerance=0.1, method='implicit'}]"})
           .problem,
      backend(), 1e-6);
}

TEST_P(HeatDevices, ASteadyStateOfTwoMaterials) {
  expect_as_on_the_cpu(
      *heat_deck({"grid.points=[15,11,3]", kPart, "stage=[{kind='steady_state', tolerance=1e-13}]"})
           .problem,
      backend(), 1e-10);
}

}  // namespace
}  // namespace quench::test
