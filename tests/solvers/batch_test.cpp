// A batch must give each member what its own run on the CPU gives: the fields, the rows, the views
// and the findings of the checks. It must also resume bit for bit, whole or in parts.
#include <gmock/gmock.h>

#include <numeric>

#include "app/driver/simulation.hpp"
#include "io/deck/deck.hpp"
#include "kernels/cpu/backend.hpp"
#include "tests/support/batches.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/run.hpp"

namespace quench::test {
namespace {

using Overrides = std::vector<std::string>;

constexpr const char* kLine = R"toml(
grid = { points = [64], x = [-10, 10] }
parameters = { a = 1 }
ensemble = { scan = { a = [0.5, 1, 2] } }
gpe = { potential = "a*x^2/2", g = "10*a" }
initial = { psi = "a*exp(-(x - a)^2/2) * (1 + 0.01*noise())" }
stage = [{ duration = 0.08, dt = 0.002 }]
[output]
integrals = { centre = "a*x*density" }
probes = { spot = { at = [0.3], of = "a*density + abs(dx(psi))" } }
)toml";

constexpr const char* kPlane = R"toml(
grid = { points = [16, 12], x = [0, 12], y = [0, 9] }
parameters = { a = 1 }
ensemble = { scan = { a = [0.5, 1, 2] } }
equations = { u = "a*laplacian(u) - u*v^2 + 0.1*sin(a*t)", v = "laplacian(v) + a*u*v^2 - dx(v)" }
initial = { u = "uniform()", v = "a*cos(pi*x/6)" }
stage = [{ duration = 0.06, dt = 0.01 }]
output = { views = { cut = { x = 1 }, sum = { sum = "y" } }, maxima = { steepest = "dx(u)" } }
)toml";

constexpr const char* kSlab = R"toml(
grid = { points = [13, 6], x = [0, 1], y = [0, 0.5] }
parameters = { a = 1 }
ensemble = { scan = { a = [0.5, 1, 2] } }
heat = { conductivity = "a", capacity = "1 + a", source = "a*exp(-20*(x - 0.4)^2)" }
boundary = { x_min = { temperature = "a + t" }, x_max = { convection = "3*a", ambient = 2 } }
initial = { T = "a + uniform()" }
stage = [{ method = "euler", duration = 0.005, dt = 0.0005 }]
output = { probes = { spot = [0.98, 0.2] }, views = { cut = { y = 0.1 } } }
)toml";

// The slab with RKL2's steps, for which its members need different numbers of stages.
Overrides with_rkl2(const Overrides& more = {}) {
  Overrides all{"stage=[{duration=0.2, dt=0.04}]", "heat.capacity=1"};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

// What turns the line's cloud into one on a plane.
Overrides on_a_plane(const Overrides& more = {}) {
  Overrides all{"grid={points=[18,16], x=[-6,6], y=[-5,5]}", "gpe.potential=a*(x^2 + y^2)/2",
                "initial.psi=(x - a + i*y + 0.1*i)*exp(-(x^2 + y^2)/2)", "stage.1.duration=0.01",
                "output={vortices=true, views={cut={x=0.2}, sum={sum='x', fields=['density']}}}"};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

const std::vector<Index>& all_members() {
  static const std::vector<Index> members{0, 1, 2};
  return members;
}

class Batches : public OnDevice {
 protected:
  void expect_as_alone(const char* text, const Overrides& overrides = {},
                       double tolerance = 1e-11) {
    const io::Deck deck = io::parse_deck(text, "batch.toml", overrides);
    const auto batch = deck.problem_of(all_members());
    for (std::size_t stage = 0; stage < batch->stages.size(); ++stage)
      ASSERT_TRUE(batch->can_batch(stage));
    const ByMember<Record> records = run_recording(*batch, backend());
    EXPECT_GT(relative_error(records[0].state, records[2].state), 1e-4);
    for (const Index member : all_members()) {
      SCOPED_TRACE(member);
      const auto own = deck.problem_of(std::array{member});
      expect_alike(records[member], only(run_recording(*own, *cpu::make_backend(FftChoice::kAuto))),
                   tolerance);
    }
  }

  void expect_to_resume(const char* text, const Overrides& overrides = {}) {
    const io::Deck deck = io::parse_deck(text, "batch.toml", overrides);
    const auto batch = deck.problem_of(all_members());
    app::Simulation simulation(*batch, backend(), Communicator::self(), kSmallChunks);
    simulation.start();
    simulation.advance_to(middle_of(simulation.stage()));
    const Checkpoint checkpoint(simulation);
    simulation.advance_to(simulation.stage().end());
    const ByMember<Values> expected = states_of(simulation);
    EXPECT_EQ(checkpoint.resumed(deck, all_members(), backend()), expected);
    EXPECT_LT(relative_error(checkpoint.resumed(deck, {1, 2}, backend())[1], expected[2]), 1e-11);
    EXPECT_LT(relative_error(checkpoint.resumed(deck, {1}, backend())[0], expected[1]), 1e-11);
  }
};
QUENCH_ON_DEVICES(Batches, kCpu, kGpu);

// The emulator is slow to compile, so it runs one deck for each kind of kernel.
class BatchesOnAllDevices : public Batches {};
QUENCH_ON_DEVICES(BatchesOnAllDevices, kCpu, kCpuLibrary, kEmulatedReverse, kGpu, kGpuLibrary);

Overrides thermal_gas() {
  return {"gpe={g='a', potential='x^2/2', damping=0.1, temperature=0.01, cutoff=4}",
          "gpe.chemical_potential=hold_norm"};
}

TEST_P(BatchesOnAllDevices, ALine) { expect_as_alone(kLine, {"output={}"}); }
TEST_P(Batches, UsersColumns) { expect_as_alone(kLine); }
TEST_P(Batches, SeedsAlone) { expect_as_alone(kLine, {"ensemble={count=3}"}); }
TEST_P(Batches, FourthOrder) { expect_as_alone(kLine, {"stage.1.method=split_step4"}); }
TEST_P(Batches, SinglePrecision) { expect_as_alone(kLine, {"precision=single"}, 2e-5); }
TEST_P(Batches, AThermalGasAtAHeldNorm) { expect_as_alone(kLine, thermal_gas()); }
TEST_P(Batches, AProjectedGas) { expect_as_alone(kLine, {"gpe.cutoff=6"}); }

TEST_P(Batches, ASmoothStartWithAGasThatMayBeIdeal) {
  expect_as_alone(kLine, {"initial.psi=exp(-(x - a)^2/2)", "gpe.g=a - 1"});
}

TEST_P(Batches, RampsOfDifferentLengths) {
  expect_as_alone(kLine, {"gpe.potential=x^2/2*(1 + min(40*t/a, 1))"});
}

TEST_P(Batches, IntegralsInThePotential) {
  expect_as_alone(kLine, {"gpe.potential=(x - a*integral(x*density))^2/2"});
}

TEST_P(Batches, AMixtureWithLoss) {
  expect_as_alone(kLine, {"gpe.components=2", "gpe.g=[[5, 'a'], ['a', 4]]", "gpe.loss=a*density",
                          "gpe.coupling=[[0, 'a'], ['a', 0]]", "output={}",
                          "initial={psi1='exp(-x^2/2)', psi2='a*exp(-(x - 1)^2)'}"});
}

TEST_P(Batches, AKickAndThenAStencil) {
  expect_as_alone(kLine, {"stage=[{duration=0.01, dt=0.002}, {duration=0.01, dt=0.002, "
                          "method='stencil', apply={psi='psi*exp(i*a*x)/integral(density)'}}]"});
}

TEST_P(Batches, NoiseInAStageThatTakesNoTime) {
  expect_as_alone(kLine, {"stage=[{duration=0, apply={psi='psi*(1 + 0.1*a*noise())'}}]"});
}

TEST_P(Batches, ARotatingPlane) { expect_as_alone(kLine, on_a_plane({"gpe.rotation=0.3"})); }

TEST_P(Batches, APlaneOnAStencil) {
  expect_as_alone(kLine, on_a_plane({"stage.1.method=stencil", "boundary.y=wall"}));
}

TEST_P(Batches, Dipoles) {
  expect_as_alone(kLine, {"grid={points=[12,10,8], x=[-4,4], y=[-4,4], z=[-4,4]}", "output={}",
                          "gpe.dipolar={strength=5, direction=[0.6, 0, 0.8]}",
                          "initial.psi=exp(-(x^2 + a*y^2 + z^2)/2)", "stage.1.duration=0.006"});
}

TEST_P(BatchesOnAllDevices, EquationsOnAStencil) { expect_as_alone(kPlane, {"output={}"}); }
TEST_P(Batches, SpectralEquations) { expect_as_alone(kPlane, {"stage.1.method=spectral"}); }

TEST_P(Batches, EquationsBetweenWalls) {
  expect_as_alone(kPlane, {"boundary.x={u={value='a'}, v='insulated'}"});
}

TEST_P(Batches, AScannedLinearPart) {
  expect_as_alone(kPlane, {"equations={u='(a - 1 - u^2)*u - a*laplacian(laplacian(u)) + mean(u)'}",
                           "initial={u='a*exp(-(x - 6)^2)'}", "stage.1.method=spectral"});
}

TEST_P(Batches, WhiteNoise) {
  for (const char* method : {"stage.1.method=stencil", "stage.1.method=spectral"})
    expect_as_alone(kPlane, {"equations.u=laplacian(u) - u + a*white_noise()", method});
}

TEST_P(Batches, Heat) { expect_as_alone(kSlab); }

TEST_P(Batches, HeatInAPartOfTwoMaterials) {
  expect_as_alone(kSlab,
                  {"heat={conductivity='if(x < 0.43, 1, 0.5)', capacity='2 + T', source='a'}",
                   "heat.solid=x + y < 1.3", "checks=false",
                   "stage=[{method='euler', duration=0.002, dt=0.0005}, {method='euler', "
                   "duration=0.002, dt=0.0005, apply={T='T + a'}}]"});
}

TEST_P(Batches, HeatWithALawAndAMisfit) {
  expect_as_alone(kSlab,
                  {"heat.conductivity=a*(1 + 0.1*T)", "output.integrals={misfit='(T - a*x)^2'}"});
}

TEST_P(BatchesOnAllDevices, HeatByRkl2) { expect_as_alone(kSlab, with_rkl2()); }

TEST_P(Batches, HeatByRkl2WithALinearRate) {
  expect_as_alone(kSlab, with_rkl2({"boundary.x_min.temperature=a"}));
}

TEST_P(Batches, HeatByRkl2WithOneStiffness) {
  expect_as_alone(kSlab, with_rkl2({"heat.conductivity=1", "boundary.x_max.convection=3"}));
}

// Each member stiffens at its own pace, and the fastest must repeat steps.
TEST_P(Batches, HeatByRkl2WithALaw) {
  expect_as_alone(kSlab, with_rkl2({"heat.conductivity=0.02*(1 + T^2)", "heat.source=20*a"}));
}

TEST_P(Batches, HeatByRkl2WithMeltingAndASwitch) {
  expect_as_alone(kSlab,
                  with_rkl2({"heat={conductivity=1, latent_heat=2, melting_range=[1.2, 1.4]}",
                             "heat.source=9*a*(t_stage < 0.08)", "initial.time=3",
                             "output.maxima={peak='T_peak'}"}));
}

// Only a reference temperature of each member's own keeps the flows this close.
TEST_P(Batches, HeatInSinglePrecision) {
  const Overrides far_apart{"precision=single", "initial.T=100*a + uniform()",
                            "boundary={x_min={temperature='100*a'}}", "output.views={}"};
  expect_as_alone(kSlab, far_apart, 2e-5);
  expect_as_alone(kSlab, with_rkl2(far_apart), 2e-5);
}

TEST_P(Batches, Resume) {
  expect_to_resume(kLine);
  expect_to_resume(kLine, thermal_gas());
  expect_to_resume(kPlane, {"stage.1.method=spectral"});
  expect_to_resume(kSlab);
  expect_to_resume(kSlab, with_rkl2({"heat.conductivity=a*(1 + 0.1*T)"}));
}

// The steps that a batch takes in its first stage.
Index steps_of(const io::Deck& deck, const std::vector<Index>& members, Backend& backend) {
  const auto problem = deck.problem_of(members);
  app::Simulation simulation(*problem, backend);
  simulation.start();
  simulation.advance_to(simulation.stage().end());
  return simulation.stepper().step();
}

TEST_P(Batches, TakeTheShortestStepThatAnyMemberNeeds) {
  const std::vector<std::pair<const char*, Overrides>> cases{
      {kLine, {"gpe.g=5*a^10"}},
      {kLine, {"gpe.potential=x^2/2*(1 + sin(a^10*t))"}},
      {kPlane, {"equations.u=a^6*laplacian(u)", "initial.u=cos(pi*x/6)"}}};
  for (const auto& [text, overrides] : cases) {
    SCOPED_TRACE(overrides.front());
    const io::Deck deck = io::parse_deck(text, "batch.toml", overrides);
    const Index needed = steps_of(deck, {2}, backend());
    EXPECT_GT(needed, steps_of(deck, {0}, backend()));
    EXPECT_EQ(steps_of(deck, all_members(), backend()), needed);
  }
}

TEST_P(Batches, FailIfAnyMemberDoes) {
  const auto problem =
      io::parse_deck(kLine, "batch.toml", Overrides{"initial.psi=(a - 1)*exp(-x^2)*noise()"})
          .problem_of(all_members());
  app::Simulation simulation(*problem, backend());
  EXPECT_THAT([&] { simulation.start(); },
              testing::ThrowsMessage<SharedError>(testing::HasSubstr("zero everywhere")));
}

TEST_P(Batches, NeverPoolTheirResults) {
  const auto problem = io::parse_deck(kLine, "batch.toml", {}).problem_of(all_members());
  Domain domain = problem->domain_on(backend(), Communicator::self());
  constexpr ResultName kSum{"sum"};
  const Results sums =
      GridKernel(domain, KernelSpec{"sum", {}, {sum_of(kSum, Expr::member())}}).run({}).results();
  EXPECT_THAT(sums.all(kSum), testing::ElementsAre(0, 64, 128));
  EXPECT_THROW(sums[kSum], std::logic_error);
}

TEST(Batching, IsRefusedWhereMembersWouldDifferFromTheirOwnRuns) {
  const std::vector<std::pair<const char*, Overrides>> cases{
      {kLine, {"stage=[{duration=0.1}]"}},
      {kLine, {"stage=[{kind='ground_state'}]"}},
      {kLine, {"gpe.loss=a - 0.5"}},
      {kLine, {"initial.psi=exp(-x^2) + (a - 1)*noise()"}},
      {kPlane, {"equations.u=laplacian(u) + (a - 1)*white_noise()"}},
      {kPlane, {"equations.u=dx(u + sin(pi*a*x/6))", "stage.1.method=spectral"}},
      {kPlane, {"equations.u=(1 - u)*(u - a + 1)", "stage.1.method=spectral"}},
      {kSlab, {"heat.conductivity=if(x < 0.43, 1, a)"}},
      {kSlab, {"heat.source=exp(-a*x^2)"}},
      {kSlab, {"heat.solid=x + y < 1.2 + 0.1*a"}},
      {kSlab, {"heat.source=t < 0.002*a"}},
      {kSlab, {"stage.1.method=implicit"}},
      {kSlab, {"precision=single", "heat={conductivity=1, capacity='2 + T'}"}},
      {kSlab, with_rkl2({"precision=single"})},
      {kSlab, with_rkl2({"heat.conductivity=1 + (a - 1)*T"})},
      {kSlab, with_rkl2({"boundary.x_max.emissivity=(a - 0.5)/2"})},
      {kSlab, with_rkl2({"heat.source=-mean(T)"})}};
  for (const auto& [text, overrides] : cases) {
    const io::Deck deck = io::parse_deck(text, "batch.toml", overrides);
    EXPECT_FALSE(deck.problem_of(all_members())->can_batch(0)) << overrides.back();
  }
}

}  // namespace
}  // namespace quench::test
