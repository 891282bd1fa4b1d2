// NVRTC needs no GPU, so every build with the toolkit can compile the solver's kernels.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <numeric>
#include <random>
#include <regex>

#include "app/bench/cases.hpp"
#include "app/driver/simulation.hpp"
#include "kernels/cuda/runtime/compiler.hpp"
#include "kernels/formula/neighbours.hpp"
#include "solvers/gpe/evolution/split_step.hpp"
#include "solvers/gpe/problem.hpp"
#include "tests/emulator/emulated_backend.hpp"
#include "tests/support/decks.hpp"
#include "tests/support/run.hpp"

namespace quench::test {
namespace {

constexpr int kHopper = 90;

class Nvrtc : public testing::Test {
 protected:
  Nvrtc() {
    backend_.on_source = [this](const cuda::ModuleSource& source) { sources_.push_back(source); };
  }

  std::vector<cuda::CompiledKernel> compile_all(int capability) {
    std::vector<std::future<cuda::CompiledKernel>> jobs;
    jobs.reserve(sources_.size());
    for (const cuda::ModuleSource& source : sources_) {
      jobs.push_back(std::async(cuda::compile_for, capability, source));
    }
    std::vector<cuda::CompiledKernel> kernels;
    kernels.reserve(jobs.size());
    for (auto& job : jobs) kernels.push_back(job.get());
    return kernels;
  }

  void expect_few_spills(int most_bytes) {
    // NVRTC's cache gives no log, so each text gets code that the cache has not seen.
    for (cuda::ModuleSource& source : sources_) {
      source.text += "__global__ void unseen" + std::to_string(std::random_device{}()) + "() {}\n";
    }
    const std::regex spill(
        R"(properties for quench_(?!\w*_finish\s)\w+\s.*?(\d+) bytes spill stores)");
    for (const cuda::CompiledKernel& kernel : compile_all(kHopper)) {
      std::smatch found;
      ASSERT_TRUE(std::regex_search(kernel.log, found, spill)) << kernel.log;
      EXPECT_LE(std::stoi(found[1]), most_bytes) << kernel.log;
    }
  }

  // Several members each get their own g.
  void prepare_split_step(const std::vector<std::string>& overrides, Index members = 1) {
    const io::Deck deck = busy_deck(overrides);
    auto problem = dynamic_cast<const gpe::GpeProblem&>(*deck.problem);
    problem.members = members;
    std::vector<double> factors(members);
    std::iota(factors.begin(), factors.end(), 1);
    Value& g = problem.models.front().g[0][0].value;
    g = g * Value(Expr::of_members(factors));
    const Stage& stage = problem.stages.front();
    Domain domain = problem.domain_on(backend_, Communicator::self());
    const gpe::SplitStep step(domain, stage, problem.models.front(), {}, {});
  }

  emulator::EmulatedBackend backend_{emulator::Order::kForward};
  std::vector<cuda::ModuleSource> sources_;
};

TEST_F(Nvrtc, IsTheVersionThatTheBuildMeantToLink) {
  const char* const expected = std::getenv("EXPECTED_NVRTC");
  if (expected == nullptr) GTEST_SKIP() << "the toolkit's own is in use";
  const cuda::CompiledKernel kernel =
      cuda::compile_for(999, {"empty", "__global__ void QUENCH_RUN() {}"});
  const std::string_view ptx = kernel.image.data();
  EXPECT_NE(ptx.find(std::string("release ") + expected), std::string::npos) << ptx;
}

// Grids that call for plane fusion or shared-memory stencils take too long to emulate, so their
// kernels are only prepared.
TEST_F(Nvrtc, CompilesTheKernelsOfLargeGridsWithoutWarnings) {
  prepare_split_step({"grid.points=[256,256,256]", "boundary={}", "precision=single"});
  for (const char* name : {"grayscott-96^3-single", "heat-4^3-materials"}) {
    const app::BenchCase bench = app::make_case(name);
    Domain domain = bench.deck.problem->domain_on(backend_, Communicator::self());
    bench.deck.problem->make_solver(domain)->resume_stage(0, {.step = 1});
  }
  for (const char* kind :
       {"plane_fusion.cuh", "shared_stencil.cuh", "register_stencil.cuh", "bit_field"}) {
    const auto is_of_kind = [&](const cuda::ModuleSource& source) {
      return source.text.find(kind) != std::string::npos;
    };
    EXPECT_TRUE(std::ranges::any_of(sources_, is_of_kind)) << kind;
  }
  for (const cuda::CompiledKernel& kernel : compile_all(kHopper))
    EXPECT_EQ(kernel.log.find("warning"), std::string::npos) << kernel.log;
}

TEST_F(Nvrtc, CompilesEveryKernelOfARunWithoutWarnings) {
  run_problem(*busy_deck({"initial={}", "stage=[{kind='ground_state', max_iterations=1}]"}).problem,
              backend_);
  run_problem(*busy_deck({"precision=single", "gpe.g=noise(2)^2"}).problem, backend_);
  run_problem(*heat_deck({"grid.points=[5,4,4]", "stage=[{kind='steady_state', max_iterations=1}]"})
                   .problem,
              backend_);
  run_problem(*equations_deck({"grid.points=[6,5,4]", "grid.z=[0,4]", "equations.u=i*dx(dy(u^3))",
                               "boundary.x=insulated"})
                   .problem,
              backend_);
  EXPECT_GT(sources_.size(), 20);
  for (const cuda::CompiledKernel& kernel : compile_all(kHopper)) {
    EXPECT_EQ(kernel.log.find("warning"), std::string::npos) << kernel.log;
  }
}

TEST_F(Nvrtc, CompilesBesselFunctionsInEachPrecision) {
  const Expr x = Expr::index(0);
  const Expr sum = Expr::apply(Op::kBesselJ, x, 3) + Expr::apply(Op::kBesselY, x, 1) +
                   Expr::apply(Op::kBesselI, x, 2);
  for (const Precision precision : {Precision::kDouble, Precision::kSingle})
    backend_.prepare(PointwiseSpec{.arithmetic = precision, .reductions = {{ReduceOp::kSum, sum}}});
  for (const cuda::CompiledKernel& kernel : compile_all(kHopper))
    EXPECT_EQ(kernel.log.find("warning"), std::string::npos) << kernel.log;
}

TEST_F(Nvrtc, CompilesKernelsForSeveralMembersWithoutWarnings) {
  const Expr own = Expr::of_members({1, 2}) * Expr::scalar(0);
  const Expr value = own * Expr::load(0, 0, kAllAxes) + Expr::draw(formula::Key({3, 4}));
  constexpr ArrayType kField{false, Precision::kSingle};
  StencilSpec stencil{{.arithmetic = kField.precision, .arrays = {kField, kField}, .members = 2}};
  PointwiseSpec sum = stencil.map;
  sum.reductions = {{ReduceOp::kSum, value}};
  backend_.prepare(sum);
  const Expr temporary = stencil.add_temporary(value);
  stencil.map.outputs = {{1, shifted(temporary, 0, 1) + shifted(temporary, 1, 1)}};
  backend_.prepare(stencil);
  for (const cuda::CompiledKernel& kernel : compile_all(kHopper))
    EXPECT_EQ(kernel.log.find("warning"), std::string::npos) << kernel.log;
}

TEST_F(Nvrtc, ServesTheOldestCardAndOneNewerThanTheToolkit) {
  prepare_split_step({});
  for (const auto& kernel : compile_all(cuda::oldest_supported_capability())) {
    EXPECT_TRUE(std::string_view(kernel.image.data()).starts_with("\177ELF"));
  }
  for (const auto& kernel : compile_all(999)) {
    EXPECT_NE(std::string_view(kernel.image.data()).find(".entry quench_"), std::string::npos);
  }
}

TEST_F(Nvrtc, KernelsHaveTheNamesOfTheirSpecs) {
  PointwiseSpec spec{.reductions = {{ReduceOp::kSum, 1}}};
  backend_.prepare(spec);
  spec.name = "sin";
  backend_.prepare(spec);
  const std::vector<cuda::CompiledKernel> kernels = compile_all(999);
  ASSERT_EQ(kernels.size(), 2);
  for (const auto& [kernel, entry] : {std::pair{0, ".entry quench_map("},
                                      {1, ".entry quench_sin("},
                                      {1, ".entry quench_sin_finish("}})
    EXPECT_NE(std::string_view(kernels[kernel].image.data()).find(entry), std::string::npos)
        << entry;
}

TEST_F(Nvrtc, TheSplitStepKeepsItsLinesInRegisters) {
  constexpr int kMostSpilledBytes = 64;  // a thread's share of a line is 256 or 512 bytes
  for (const char* points : {"grid.points=[256,256,256]", "grid.points=[512,512,512]"}) {
    prepare_split_step({points, "boundary={}", "gpe={potential='(x^2 + y^2 + z^2)/2', g=500}"});
  }
  expect_few_spills(kMostSpilledBytes);
}

TEST_F(Nvrtc, AnEnsembleOfShortLinesTakesManyStepsInRegisters) {
  prepare_split_step({"grid={points=[256], x=[-8,8]}", "boundary={}", "initial.psi=exp(-x^2)",
                      "gpe={potential='x^2/2', g=5}", "output={}"},
                     4096);
  std::erase_if(sources_, [](const cuda::ModuleSource& source) {
    return source.text.find("repetitions") == std::string::npos;
  });
  ASSERT_FALSE(sources_.empty());
  expect_few_spills(64);
}

TEST_F(Nvrtc, TheHeatBenchmarksAreBlockedAndKeepTheirQueuesInRegisters) {
  for (const auto& [name, depth] :
       {std::pair{"heat-4^3", 4}, {"heat-32^3-materials", 3}, {"heat-4^3-rkl2", 3}}) {
    const app::BenchCase bench = app::make_case(name);
    app::Simulation simulation(*bench.deck.problem, backend_);
    sources_.clear();
    simulation.start();
    std::erase_if(sources_, [](const cuda::ModuleSource& source) {
      return source.text.find("kReach") == std::string::npos;
    });
    ASSERT_FALSE(sources_.empty()) << name;
    sources_.resize(1);  // the deepest comes first
    EXPECT_NE(sources_.front().text.find("kReach = " + std::to_string(depth)), std::string::npos)
        << name;
    expect_few_spills(64);
  }
}

TEST_F(Nvrtc, TheStencilBenchmarksFuseTheirStagesAndStayInRegisters) {
  for (const auto& [name, mark, passes] : {std::tuple{"gpe-128^2-stencil-order2", "kReach = 4", 1},
                                           {"gpe-128^2-stencil-order2-single", "kReach = 4", 1},

                                           {"grayscott-96^3", "Ring<double, Padding<4", 2}}) {
    const app::BenchCase bench = app::make_case(name);
    Domain domain = bench.deck.problem->domain_on(backend_, Communicator::self());
    const std::unique_ptr<Solver> solver = bench.deck.problem->make_solver(domain);
    sources_.clear();
    solver->resume_stage(0, {.step = 1});
    std::erase_if(sources_, [wanted = mark](const cuda::ModuleSource& source) {
      return source.text.find(wanted) == std::string::npos;
    });
    ASSERT_EQ(sources_.size(), passes) << name;
    expect_few_spills(64);
  }
}

TEST_F(Nvrtc, AParameterScanReusesItsKernels) {
  prepare_split_step({"gpe.g=100", "stage.1.dt=0.002"});
  const std::size_t first = sources_.size();
  prepare_split_step({"gpe.g=250", "stage.1.dt=0.003"});
  EXPECT_EQ(sources_.size(), first);
}

}  // namespace
}  // namespace quench::test
