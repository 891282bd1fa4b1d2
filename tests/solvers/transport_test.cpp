// Runs under mpirun, on any number of ranks.
#include "solvers/base/errors.hpp"
#include "solvers/comm/mpi_session.hpp"
#include "tests/emulator/emulated_backend.hpp"
#include "tests/support/decks.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/run.hpp"
#include "tests/support/transports.hpp"

namespace quench::test {
namespace {

class Transports : public OnDevice {
 protected:
  // Every transport must give the first one's bits, whole or in small chunks, and match one rank.
  void expect_sameness(const io::Deck& deck, double tolerance = 1e-13) {
    const Communicator world = Communicator::world();
    if (world.size() == 1) GTEST_SKIP() << "needs mpirun";
    const std::optional<Communicator> ranks = world.first(deck.problem->usable_ranks(world.size()));
    if (!ranks) return;
    const std::vector<TransportOptions> transports = transports_of(backend());
    const Outcome first = run_problem(*deck.problem, backend(), *ranks, transports.front());
    for (TransportOptions transport : transports) {
      transport.chunk_bytes = 5000;
      const Outcome outcome = run_problem(*deck.problem, backend(), *ranks, transport);
      EXPECT_EQ(relative_error(outcome.state, first.state), 0)
          << static_cast<int>(transport.choice);
    }
    if (!ranks->is_root()) return;
    EXPECT_LT(relative_error(first.state, run_problem(*deck.problem, backend()).state), tolerance);
  }
};
QUENCH_ON_DEVICES(Transports, kCpu, kEmulatedForward, kGpu);

TEST_P(Transports, CarryASweepThatTransposes) {
  const io::Deck deck = busy_deck({"grid.points=[36,16,18]"});
  ASSERT_EQ(deck.problem->split(0, 4).whole_axis(), 1);
  expect_sameness(deck);
}

TEST_P(Transports, CarryChunksAsASweepFinishesThem) {
  if (GetParam() == Device::kEmulatedForward) GTEST_SKIP() << "it would only compile more kernels";
  for (const char* points : {"grid.points=[16,36,20]", "grid.points=[60,48,2]"}) {
    expect_sameness(busy_deck({points}));
  }
}

// The slabs have two thicknesses, and are thick enough to have an interior.
TEST_P(Transports, CarryTheHalosOfPaddedSlabs) {
  const auto deck_with = [](const char* boundary) {
    return io::parse_deck(R"toml(
      checks = false
      grid = { points = [16, 16, 242], x = [0, 8], y = [0, 8], z = [0, 121] }
      gpe = { potential = "sin(z/9 + t)", g = 1000 }
      initial = { psi = "1 + uniform()" }
      stage = [{ method = "local_split_step", duration = 0.05, dt = 0.01 }]
    )toml",
                          "deck.toml", std::array{std::string(boundary)});
  };
  expect_sameness(deck_with("boundary.z=periodic"), 1e-12);
  if (GetParam() != Device::kEmulatedForward) expect_sameness(deck_with("boundary.z=wall"), 1e-12);
}

TEST_P(Transports, CarryHalosAcrossPeriodicSeams) {
  expect_sameness(heat_deck({"grid.points=[17,22,23]", "boundary={x='periodic', z='periodic'}",
                             "stage.1={method='euler', duration=0.0009, dt=0.0001}"}));
}

// Rank 0 opens rank 1's memory first in each trial, and only that link is bad.
TEST_P(Transports, GoRoundALinkThatFailsOrLosesWrites) {
  const Communicator world = Communicator::world();
  auto* const emulated = dynamic_cast<emulator::EmulatedBackend*>(&backend());
  if (emulated == nullptr || world.size() < 3) GTEST_SKIP() << "needs the emulator on three ranks";
  for (const bool is_silent : {true, false}) {
    int opened = 0;
    emulated->on_open = [&](Buffer& memory) {
      if (!world.is_root() || opened++ > 0) return;
      if (!is_silent) throw std::runtime_error("no peer access");
      memory = emulated->allocate(Index{1} << 20);
    };
    const Transport transport(backend(), world, {});
    for (int peer = 0; peer < world.size(); ++peer)
      EXPECT_EQ(transport.is_direct(peer), peer != world.rank() && peer + world.rank() != 1);
    EXPECT_NE(transport.description().find(is_silent ? "did not arrive" : "no peer access"),
              std::string::npos);
    opened = 0;
    EXPECT_THROW(Transport(backend(), world, {TransportChoice::kIpc}), InputError);
    for (const io::Deck& deck : {busy_deck({"grid.points=[36,16,18]"}), heat_deck({})}) {
      const Outcome expected =
          run_problem(*deck.problem, backend(), world, {TransportChoice::kHost});
      opened = 0;
      EXPECT_EQ(relative_error(run_problem(*deck.problem, backend(), world).state, expected.state),
                0);
    }
  }
  emulated->on_open = {};
}

TEST_P(Transports, HandDeviceMemoryToAPlainMpiOnlyByForce) {
  if (!backend().is_gpu() || MpiSession::is_cuda_aware().value_or(true))
    GTEST_SKIP() << "MPI can read it";
  EXPECT_THROW(Transport(backend(), Communicator::world(), {TransportChoice::kCudaAware}),
               InputError);
  const Transport forced(backend(), Communicator::world(), {TransportChoice::kForcedCudaAware});
  EXPECT_TRUE(forced.description().starts_with("cuda-aware")) << forced.description();
  const Transport apart(backend(), Communicator::world(), {.ranks_per_node = 1});
  EXPECT_TRUE(apart.description().starts_with("host")) << apart.description();
}

}  // namespace
}  // namespace quench::test
