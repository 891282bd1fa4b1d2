// Runs alone, and under mpirun on any number of ranks.
#include "io/series/series.hpp"

#include <gtest/gtest.h>

#include "io/file/files.hpp"
#include "kernels/cpu/backend.hpp"
#include "tests/support/decks.hpp"
#include "tests/support/scratch_directory.hpp"

namespace quench::test {
namespace {

constexpr Index kSnapshots = 12;

// The bytes of the last snapshot, and of the index. The queue holds less than one snapshot.
std::string write_series(const Communicator& ranks, const TransportOptions& transport,
                         Index stride) {
  const io::Deck deck = heat_deck({"grid.points=[59,6,5]"});
  const Problem& problem = *deck.problem;
  const std::unique_ptr<Backend> backend = cpu::make_backend(FftChoice::kAuto);
  Domain domain = problem.domain_on(*backend, ranks, transport);
  const std::unique_ptr<Solver> solver = problem.make_solver(domain);
  solver->set_initial_state();
  const std::unique_ptr<Stepper> stepper = solver->begin_stage(0);
  const State state = stepper->state();
  Sampler sampler(domain, problem.state_fields(), problem.variables(), Precision::kSingle, stride);

  const ScratchDirectory scratch;
  const std::filesystem::path directory = ranks.broadcast(scratch.path().string());
  const io::SeriesName name = io::SeriesName::of_snapshots();
  const io::OutputFormat& hdf5 = io::output_formats().front();
  io::Series series(domain.exchanger(), {directory, {&hdf5}, deck.title}, name, {});
  series.reserve(sampler.pieces(), 0);
  for (Index step = 0; step < kSnapshots; ++step) {
    series.write({problem.grid(), stride}, {static_cast<double>(step), step, 1, deck.text},
                 sampler.sample(state, {}));
  }
  series.flush();
  if (!ranks.is_root()) return "";
  return io::read_text_file(directory / name.frame(hdf5, kSnapshots - 1)) +
         io::read_text_file(directory / name.index(hdf5));
}

TEST(Series, HasTheSameBytesHoweverItIsWritten) {
  const Communicator world = Communicator::world();
  for (const Index stride : {1, 2, 40}) {
    const std::string alone = write_series(Communicator::self(), {}, stride);
    // On one node the ranks write in the background, and on several by MPI-IO.
    for (const int ranks_per_node : {0, 1}) {
      const std::string together =
          write_series(world, {.chunk_bytes = 200, .ranks_per_node = ranks_per_node}, stride);
      EXPECT_TRUE(!world.is_root() || together == alone) << stride << ", " << ranks_per_node;
    }
  }
}

TEST(SeriesName, GivesEachFileToOneFormat) {
  const io::SeriesName name = io::SeriesName::of_view("mid");
  for (const io::OutputFormat& format : io::output_formats()) {
    const std::filesystem::path frame = name.frame(format, 7);
    const std::filesystem::path piece = piece_file(format, frame, 3);
    EXPECT_TRUE(name.owns(frame) && name.owns(name.index(format)));
    EXPECT_EQ(name.owns(piece), !format.piece_extension.empty());
    for (const io::OutputFormat& other : io::output_formats()) {
      EXPECT_EQ(name.frame_of(other, frame) == 7, &other == &format);
      EXPECT_EQ(name.frame_of(other, piece) == 7, &other == &format && name.owns(piece));
    }
  }
}

}  // namespace
}  // namespace quench::test
