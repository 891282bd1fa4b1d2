// The program's tests hold the CPU to exact solutions. These hold the generated CUDA to the CPU.
// The first suite runs alone, and under mpirun on any number of ranks.
#include "app/bench/baselines.hpp"
#include "app/bench/cases.hpp"
#include "kernels/cpu/backend.hpp"
#include "solvers/equations/problem.hpp"
#include "tests/support/decks.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/random_formulas.hpp"
#include "tests/support/run.hpp"

namespace quench::test {
namespace {

class StageFusion : public OnDevice {
 protected:
  // Fused Runge-Kutta stages on all ranks must give the bits of single stages on one, and the CPU's
  // values.
  void expect_sameness(const std::vector<std::string>& overrides, double tolerance = 1e-13) {
    const io::Deck deck = equations_deck(overrides);
    const std::optional<Communicator> ranks =
        Communicator::world().first(deck.problem->usable_ranks(Communicator::world().size()));
    if (!ranks) return;
    const Outcome fused = run_problem(*deck.problem, backend(), *ranks);
    if (!ranks->is_root()) return;
    auto single = dynamic_cast<const equations::EquationsProblem&>(*deck.problem);
    single.execution.max_fused_steps = 1;
    EXPECT_EQ(relative_error(fused.state, run_problem(single, backend()).state), 0);
    const Outcome on_cpu = run_problem(single, *cpu::make_backend(FftChoice::kAuto));
    EXPECT_LT(relative_error(fused.state, on_cpu.state), tolerance);
  }
};
QUENCH_ON_DEVICES(StageFusion, kCpu, kEmulatedReverse, kGpu);

TEST_P(StageFusion, AComplexFieldInAPlane) {
  expect_sameness({"equations={u='i*laplacian(u) - i*(x*y + abs(u)^2)*u*cos(t)'}",
                   "initial={u='noise()'}", "grid.points=[141,131]", "grid.x=[0,100]",
                   "grid.y=[0,100]", "stage.1={duration=2e-5, dt=1e-5, order=2}"});
}

TEST_P(StageFusion, TwoFieldsOfFourthOrderInSinglePrecision) {
  expect_sameness({"precision=single"}, 1e-5);
}

TEST_P(StageFusion, TwoFieldsInABox) {
  expect_sameness({"grid.points=[13,11,10]", "grid.z=[0,9]", "stage.1.order=2"});
}

// The grid is large enough for a block to march with its temporaries in shared memory.
TEST_P(StageFusion, AComplexFieldInALargeBox) {
  if (GetParam() != Device::kGpu) GTEST_SKIP() << "only a GPU is quick enough";
  expect_sameness({"equations={u='(1 + i)*laplacian(u) - u^2*sin(z) + dx(u)'}",
                   "initial={u='noise()'}", "grid.points=[134,125,131]", "grid.z=[0,90]"});
  expect_sameness({"grid.points=[139,127,126]", "grid.z=[0,90]"});
}

TEST_P(StageFusion, ACompensatedSumInSinglePrecision) {
  expect_sameness({"precision=single", "grid.points=[130,128]", "stage.1.order=2"}, 1e-5);
}

TEST_P(StageFusion, NestedOperatorsBetweenWalls) {
  expect_sameness({"grid.points=[19,17,9]", "grid.z=[0,9]",
                   "equations.u=dx(dy(v^3)) - 0.01*laplacian(laplacian(u))",
                   "equations.v=diffuse(1 + u^2 + sqrt(x), v)", "boundary.y=insulated",
                   "boundary.x={u={value='y + t'}, v={gradient='z'}}"});
}

class EquationsDevices : public OnDevice {};
QUENCH_ON_DEVICES(EquationsDevices, kEmulatedForward, kGpu);

TEST_P(EquationsDevices, RandomRatesAgreeWithTheCpu) {
  const std::vector<std::string> operators{"dx({0})", "dy({0})", "laplacian({0})", "dx({0} * {1})",
                                           "diffuse(2 + sin({1}), {0})"};
  std::mt19937 engine(21);
  for (int trial = 0; trial < (GetParam() == Device::kGpu ? 9 : 3); ++trial) {
    const auto rate = [&] {
      return random_formula(engine, 3, {"u", "v", "u", "sin(x + t)", "y"}, operators);
    };
    const std::vector<std::string> deck{"equations.u=" + rate(), "equations.v=" + rate(),
                                        fmt::format("stage.1.order={}", 2 + 2 * (trial % 3)),
                                        trial % 2 == 0 ? "boundary={}" : "boundary.x=insulated"};
    SCOPED_TRACE(deck[0] + ", " + deck[1]);
    expect_as_on_the_cpu(*equations_deck(deck).problem, backend(), 1e-12);
  }
}

TEST_P(EquationsDevices, AsManyFieldsAsADeckMayHave) {
  std::vector<std::string> deck{"grid.points=[12,9]", "equations={}", "initial={c0='noise()'}",
                                "boundary.x=insulated"};
  for (int i = 0; i < equations::kMaxFields; ++i)
    deck.push_back(fmt::format("equations.c{0}=laplacian(c{0}) + c{1} - c{0}", i,
                               (i + 1) % equations::kMaxFields));
  expect_as_on_the_cpu(*equations_deck(deck).problem, backend(), 1e-12);
}

TEST_P(EquationsDevices, ASpectralStepWithDerivativesInItsOutput) {
  expect_as_on_the_cpu(*equations_deck({"grid.points=[16,18]",
                                        "equations={u='(1 + i)*laplacian(u) + dx(u^2) - u*dy(u)'}",
                                        "initial={u='uniform()'}", "stage.1.method=spectral",
                                        "output.probes.p={at=[1, 2], of='dx(u)'}"})
                            .problem,
                       backend(), 1e-12);
}

TEST_P(EquationsDevices, ClosedAndRobinWallsWithAMembrane) {
  expect_as_on_the_cpu(*equations_deck({"grid.points=[18,12]", "boundary.y=closed",
                                        "boundary.x={u={gradient='-u^3'}}", "stage.1.order=2",
                                        "equations={u='diffuse(1 + (x > 2), u) - dy(u^2)'}",
                                        "initial={u='uniform()'}"})
                            .problem,
                       backend(), 1e-12);
}

TEST_P(EquationsDevices, NoiseAndAMeanInARate) {
  for (const char* method : {"stage.1.method=stencil", "stage.1.method=spectral"}) {
    expect_as_on_the_cpu(*equations_deck({"grid.points=[16,16]", method, "initial={u='uniform()'}",
                                          "equations={u='dx(white_noise()) - u*mean(u)'}"})
                              .problem,
                         backend(), 1e-12);
  }
}

TEST_P(EquationsDevices, ARealFieldsHalfSpectrumBetweenWalls) {
  expect_as_on_the_cpu(*equations_deck({"grid.points=[32,16]", "boundary.y=insulated",
                                        "equations={u='laplacian(u^3 - u - laplacian(u))/10'}",
                                        "initial={u='uniform()'}", "stage.1.method=spectral"})
                            .problem,
                       backend(), 1e-12);
}

TEST_P(EquationsDevices, TheCondensatesStencilWithWallsAndAHeldNorm) {
  expect_as_on_the_cpu(*busy_deck({"stage.1.method=stencil", "boundary.x=wall", "gpe.damping=0.1",
                                   "gpe.chemical_potential=hold_norm",
                                   "output.integrals={current='density*dx(phase)'}"})
                            .problem,
                       backend(), 1e-12);
}

TEST_P(EquationsDevices, TheBenchmarksHandWrittenKernelTakesTheDecksSteps) {
  const app::BenchCase bench = app::make_case("grayscott-32x16x37");
  const auto after_two_steps = [&](bool by_hand) {
    app::Simulation simulation(*bench.deck.problem, backend());
    simulation.start();
    if (by_hand) {
      app::make_gray_scott(*bench.deck.problem, simulation.domain(),
                           simulation.stepper().state().fields)(2);
    } else {
      simulation.stepper().advance(2);
    }
    return whole_state(simulation);
  };
  EXPECT_LT(relative_error(after_two_steps(true), after_two_steps(false)), 1e-14);
}

}  // namespace
}  // namespace quench::test
