// The program's tests hold the CPU's views to snapshots and probes. The tests here hold the GPU's
// to the CPU.
#include "solvers/observe/view_reducer.hpp"

#include <gmock/gmock.h>

#include "kernels/cpu/backend.hpp"
#include "tests/support/decks.hpp"
#include "tests/support/devices.hpp"

namespace quench::test {
namespace {

class Views : public OnDevice {};
QUENCH_ON_DEVICES(Views, kEmulatedReverse, kGpu);

// Returns the values of every view of the initial state, concatenated.
std::vector<double> all_views(const Problem& problem, Backend& backend) {
  Domain domain = problem.domain_on(backend, Communicator::self());
  const std::unique_ptr<Solver> solver = problem.make_solver(domain);
  solver->set_initial_state();
  const std::unique_ptr<Stepper> stepper = solver->begin_stage(0);
  const Stage& stage = problem.stages.front();
  const std::span<std::byte> staging = domain.exchanger().staging();
  std::vector<double> values;
  for (const OutputView& view : stage.observables.views) {
    ViewReducer reducer(domain, stage, view, problem.variables(), stepper->interpolation(),
                        Precision::kDouble);
    EXPECT_TRUE(reducer.reduce(stepper->state(), {}));
    for (const ArraySource& source : reducer.sources({}, std::ssize(staging))) {
      for (const Block& piece : source.pieces) {
        source.fetch(piece, staging.data());
        const auto* const first = reinterpret_cast<const double*>(staging.data());
        values.insert(values.end(), first, first + piece.points());
      }
    }
  }
  return values;
}

TEST_P(Views, OfAPartAreThoseOfTheCpu) {
  const io::Deck deck = heat_deck({"grid.points=[35,5,18]", "heat.solid=x + y < 3", "checks=false",
                                   "output.views={a={sum='x'}, b={sum=['y','z']}, c={x=0}}"});
  const std::vector<double> expected =
      all_views(*deck.problem, *cpu::make_backend(FftChoice::kAuto));
  EXPECT_EQ(expected.size(), 5 * 18 + 35 + 2 * 5 * 18);
  EXPECT_THAT(all_views(*deck.problem, backend()),
              testing::Pointwise(testing::DoubleNear(1e-12), expected));
}

}  // namespace
}  // namespace quench::test
