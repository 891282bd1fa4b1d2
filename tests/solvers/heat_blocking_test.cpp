// Runs alone, and under mpirun on any number of ranks.
#include "kernels/cpu/backend.hpp"
#include "solvers/heat/core/problem.hpp"
#include "tests/support/decks.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/run.hpp"

namespace quench::test {
namespace {

using Overrides = std::vector<std::string>;

class HeatBlocking : public OnDevice {
 protected:
  // Fused steps on all ranks must give the bits of single steps on one, and the CPU's values.
  void expect_sameness(const Overrides& overrides, double tolerance = 1e-13) {
    const io::Deck deck = heat_deck(overrides);
    const std::optional<Communicator> ranks =
        Communicator::world().first(deck.problem->usable_ranks(Communicator::world().size()));
    if (!ranks) return;
    const Outcome blocked = run_problem(*deck.problem, backend(), *ranks);
    if (!ranks->is_root()) return;
    heat::HeatProblem single = dynamic_cast<const heat::HeatProblem&>(*deck.problem);
    single.execution.max_fused_steps = 1;
    EXPECT_EQ(relative_error(blocked.state, run_problem(single, backend()).state), 0);
    const Outcome on_cpu = run_problem(single, *cpu::make_backend(FftChoice::kAuto));
    EXPECT_LT(relative_error(blocked.state, on_cpu.state), tolerance);
  }
};
QUENCH_ON_DEVICES(HeatBlocking, kCpu, kEmulatedReverse, kGpu);

constexpr const char* kRkl2 = "stage=[{duration=0.008, dt=0.008}]";

TEST_P(HeatBlocking, AUniformBlockWithEveryLinearBoundary) { expect_sameness({}); }

TEST_P(HeatBlocking, TwoMaterialsAcrossPeriodicSeams) {
  expect_sameness({"grid.points=[13,9,14]", "stage.1={method='euler', duration=0.0014, dt=0.0002}",
                   "boundary={x='periodic', z='periodic', y_min={flux=3}}",
                   "heat={conductivity='if(uniform() < 0.4, 0.1, 1)', capacity='1 + (x > 1)'}"});
}

// A GPU keeps only some of these cut cells' coefficients in shared memory, and a rank may have
// none.
TEST_P(HeatBlocking, ABallThatCutsCellsAndAWall) {
  expect_sameness(
      {"grid.points=[12,11,20]", "grid.z=[0,4]", "boundary.z_min={temperature=1}",
       "heat={conductivity='if((x - 1.4)^2 + (y - 1.1)^2 + (z - 0.6)^2 < 0.7, 9, 1)'}"});
}

TEST_P(HeatBlocking, TheStagesOfRkl2) {
  expect_sameness({"grid.points=[11,13,9]", kRkl2, "boundary.x_min={temperature=1}"});
  expect_sameness({"grid.points=[11,13,9]", kRkl2});
}

// On several ranks, a CPU marches over the interior and runs the thin blocks around it unfused.
TEST_P(HeatBlocking, RowsLongEnoughForACpuToMarch) {
  expect_sameness({"grid.points=[45,41,43]", "grid.z=[0,3]", kRkl2});
  expect_sameness({"grid.points=[150,41,13]", "grid.x=[0,9]", "grid.z=[0,1]",
                   "boundary={x='periodic', y_min={flux=3}, z='periodic'}"});
}

TEST_P(HeatBlocking, APlateInSinglePrecisionThatKeepsItsPeak) {
  expect_sameness({"precision=single", "grid={points=[131,37], x=[0,8], y=[0,2]}",
                   "boundary={x_min={temperature='1 + t'}, y='periodic'}", "heat.conductivity=1",
                   "output.fields=['T_peak']"},
                  1e-5);
}

}  // namespace
}  // namespace quench::test
