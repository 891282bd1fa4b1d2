// The program's tests hold the CPU to exact solutions. These hold every other back end to the CPU.
#include "tests/support/decks.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/run.hpp"

namespace quench::test {
namespace {

class GpeDevices : public OnDevice {
 protected:
  void expect_as_on_the_cpu(const std::vector<std::string>& overrides, double tolerance = 1e-12) {
    test::expect_as_on_the_cpu(*busy_deck(overrides).problem, backend(), tolerance);
  }
};
QUENCH_ON_DEVICES(GpeDevices, kCpuLibrary, kEmulatedForward, kEmulatedReverse, kGpu, kGpuLibrary);

TEST_P(GpeDevices, SplitStepAtAnOddStep) { expect_as_on_the_cpu({}); }

TEST_P(GpeDevices, SplitStepAtAnEvenStep) { expect_as_on_the_cpu({"stage.1.duration=0.04"}); }

TEST_P(GpeDevices, SplitStepInSinglePrecision) { expect_as_on_the_cpu({"precision=single"}, 5e-6); }

TEST_P(GpeDevices, LengthsThatAreNotFused) { expect_as_on_the_cpu({"grid.points=[13,16,7]"}); }

TEST_P(GpeDevices, GroundStateIterations) {
  expect_as_on_the_cpu({"initial={}", "stage=[{kind='ground_state', max_iterations=4}]"});
}

std::vector<std::string> mixture(std::vector<std::string> overrides = {}) {
  overrides.insert(
      overrides.end(),
      {"gpe.components=2", "gpe.mass=[1, 1.5]", "gpe.g=[[20, 5], [5, 'x + 10']]",
       "gpe.coupling=[['t', 'exp(i*x)'], ['exp(-i*x)', 0]]", "gpe.extra_energy=3 * density^2.5",
       "gpe.loss=['density2^2', 0.5]", "gpe.dipolar={strength=10, direction=[0.6, 0, 0.8]}",
       "initial={psi2='exp(-(x^2 + y^2 + z^2)/2)'}",
       "initial.psi1=exp(-(x^2 + y^2 + z^2)/3) * (x - 0.2 + i*y)", "output={}"});
  return overrides;
}

class FusedDevices : public OnDevice {};
QUENCH_ON_DEVICES(FusedDevices, kEmulatedForward, kGpu);

// Twiddles that are each rounded on their own lose 1e-7 a step.
TEST_P(FusedDevices, SinglePrecisionAllButKeepsTheNorm) {
  const auto norm_after = [&](const char* duration) {
    const io::Deck deck =
        busy_deck({"precision=single", "grid={points=[128,128], x=[-12,12], y=[-12,12]}",
                   "boundary={}", "output={}", "gpe={g=100, potential='(x^2 + y^2)/2'}",
                   "initial.psi=exp(i*x - (x^2 + y^2)/8)", "stage.1.dt=0.001", duration});
    double sum = 0;
    for (const Complex& psi : run_problem(*deck.problem, backend()).state) sum += norm(psi);
    return sum;
  };
  EXPECT_NEAR(norm_after("stage.1.duration=0.012") / norm_after("stage.1.duration=0.002"), 1,
              10 * 4e-8);
}

// A mixture's kernels take long to compile, so the emulator runs them in one order of threads only.
class GpeMixtures : public GpeDevices {};
QUENCH_ON_DEVICES(GpeMixtures, kCpuLibrary, kEmulatedReverse, kGpu, kGpuLibrary);

TEST_P(GpeMixtures, ADipolarMixture) { expect_as_on_the_cpu(mixture()); }

// On a line, each convolution shares its sweeps with the kinetic factor.
TEST_P(GpeMixtures, SeveralConvolutionsOnALine) {
  expect_as_on_the_cpu({"gpe={components=2, damping=0.1, nonlocal='exp(-k2) - 1/k2'}",
                        "gpe.dipolar={strength=[[3, 1], [1, -2]], width=0.5}",
                        "grid={points=[32], x=[-6,6]}", "boundary={}", "output={}",
                        "initial={psi1='exp(-x^2)', psi2='exp(i*x - x^2)'}"});
}

TEST_P(GpeMixtures, AThermalSpinorAtAHeldNorm) {
  expect_as_on_the_cpu({"gpe={components=3, g=5, spin_exchange=-2, damping=0.1, temperature=0.01}",
                        "gpe.cutoff=4", "gpe.chemical_potential=hold_norm",
                        "grid={points=[16,18], x=[-5,5], y=[-5,6]}", "boundary={}", "output={}",
                        "initial={psi1='exp(-x^2 - y^2)', psi2='exp(i*x - y^2)'}"});
}

class GpeMixturesOnGpu : public GpeDevices {};
QUENCH_ON_DEVICES(GpeMixturesOnGpu, kGpu, kGpuLibrary);

TEST_P(GpeMixturesOnGpu, TheGroundStateOfADipolarMixture) {
  expect_as_on_the_cpu(mixture({"stage=[{kind='ground_state', max_iterations=4}]"}), 1e-10);
}

TEST_P(GpeMixturesOnGpu, FourthOrderInSinglePrecision) {
  expect_as_on_the_cpu(mixture({"stage.1.method=split_step4", "precision=single"}), 5e-5);
}

TEST_P(GpeMixturesOnGpu, TheMostComponents) {
  expect_as_on_the_cpu({"gpe.components=8", "gpe.mass=[1,2,3,4,5,6,7,8]", "output={}",
                        "initial={psi1='exp(-x^2 - y^2 - z^2)', psi8='exp(i*x - y^2 - z^2)'}"});
}

}  // namespace
}  // namespace quench::test
