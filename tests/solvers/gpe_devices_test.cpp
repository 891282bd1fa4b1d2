// The program's tests hold the CPU to exact solutions. These hold every other back end to the CPU.
#include "kernels/cpu/backend.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/gpe_run.hpp"

namespace quench::test {
namespace {

class GpeDevices : public OnDevice {
 protected:
  void expect_as_on_the_cpu(const std::vector<std::string>& overrides, double tolerance = 1e-12) {
    const io::Deck deck = busy_deck(overrides);
    const Outcome expected = run_deck(deck, *cpu::make_backend(FftChoice::kAuto));
    const Outcome actual = run_deck(deck, backend());
    EXPECT_LT(relative_error(actual.psi, expected.psi), tolerance);
    for (const auto& [column, value] : expected.row) {
      EXPECT_NEAR(actual.row.at(column), value, tolerance * (1 + std::fabs(value))) << column;
    }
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

}  // namespace
}  // namespace quench::test
