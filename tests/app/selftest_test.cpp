// Runs under mpirun, on any number of ranks.
#include <gmock/gmock.h>

#include "app/selftest/links.hpp"
#include "tests/emulator/emulated_backend.hpp"
#include "tests/support/devices.hpp"

namespace quench::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class SelftestOfTransports : public OnDevice {
 protected:
  // Each pattern takes more chunks than a ring has slots.
  app::LinkSurvey survey() {
    const Index chunk_bytes = GetParam() == Device::kGpu ? Index{4} << 20 : 3000;
    return app::survey_links(backend(), Communicator::world(), chunk_bytes, 7 * chunk_bytes);
  }
  emulator::EmulatedBackend* emulated() {
    return dynamic_cast<emulator::EmulatedBackend*>(&backend());
  }
};
QUENCH_ON_DEVICES(SelftestOfTransports, kCpu, kEmulatedForward, kGpu);

TEST_P(SelftestOfTransports, PassesEveryLinkOfEveryRoute) {
  const int ranks = Communicator::world().size();
  if (ranks == 1) GTEST_SKIP() << "needs mpirun";
  const app::LinkSurvey found = survey();
  EXPECT_THAT(found.faults, testing::IsEmpty());
  EXPECT_THAT(found.closed, testing::IsEmpty());
  for (const char* route :
       backend().is_gpu() ? std::vector{"ipc", "host-shared", "host-mpi"} : std::vector{"mpi"})
    EXPECT_EQ(std::ranges::count(found.links, route, &app::LinkReport::route), ranks * (ranks - 1));
}

TEST_P(SelftestOfTransports, FailsOnRoutesThatAlterOneBit) {
  const Communicator world = Communicator::world();
  if (emulated() == nullptr || world.size() == 1) GTEST_SKIP() << "needs the emulator and mpirun";
  emulated()->on_copy = [&](const View& to, StreamId stream) {
    if (world.is_root() && stream == StreamId::kOutbound) *to.data ^= std::byte{1};
  };
  const app::LinkSurvey found = survey();
  for (const std::string route : {"ipc", "host-shared", "host-mpi"})
    EXPECT_THAT(found.faults,
                Contains(testing::ContainsRegex("^" + route + ": .* from rank 0 to rank 1")));
  for (const app::LinkReport& link : found.links) EXPECT_EQ(link.wrong_values > 0, link.from == 0);
}

TEST_P(SelftestOfTransports, FailsOnARouteThatLosesWrites) {
  const Communicator world = Communicator::world();
  if (emulated() == nullptr || world.size() == 1) GTEST_SKIP() << "needs the emulator and mpirun";
  // The first loss fails the route's own trial. The second begins only after that.
  for (const auto& [spared, fault] :
       {std::pair{0, "did not arrive"}, {world.size() - 1, "came wrong"}}) {
    int opened = 0;
    emulated()->on_open = [&, spared = spared](Buffer& memory) {
      if (world.is_root() && opened++ >= spared) memory = emulated()->allocate(Index{1} << 20);
    };
    EXPECT_THAT(survey().faults, Contains(testing::AllOf(HasSubstr("ipc: "), HasSubstr(fault))));
  }
}

}  // namespace
}  // namespace quench::test
