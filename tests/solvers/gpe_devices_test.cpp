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

}  // namespace
}  // namespace quench::test
