// No choice that a tuning can make may change a bit.
#include "app/bench/tuner.hpp"
#include "app/setup/tuning_file.hpp"
#include "io/file/files.hpp"
#include "kernels/cuda/generated_backend.hpp"
#include "tests/support/decks.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/run.hpp"
#include "tests/support/scratch_directory.hpp"

namespace quench::test {
namespace {

using cuda::Tuning;

class TunedDevices : public OnDevice {
 protected:
  // The emulator is slow to compile, so it takes only the second option and the last.
  void expect_the_same_bits(const io::Deck& deck, const std::string& word_of_topics) {
    Tuning& tuning = dynamic_cast<cuda::GeneratedBackend&>(backend()).tuning();
    const Values usual = run_problem(*deck.problem, backend()).state;
    int tried = 0;
    for (const auto& [topic, question] : std::map(tuning.questions)) {
      if (topic.find(word_of_topics) == std::string::npos) continue;
      const bool tries_all = GetParam() == Device::kGpu;
      tuning.explored = tries_all ? topic : "";
      for (std::size_t i = 1; i < question.options.size(); ++i) {
        if (!tries_all && i > 1 && i + 1 < question.options.size()) continue;
        tuning.choices = {{topic, question.options[i]}};
        EXPECT_EQ(relative_error(run_problem(*deck.problem, backend()).state, usual), 0)
            << topic << ": " << question.options[i];
        ++tried;
      }
    }
    EXPECT_GT(tried, 0);
  }
};
QUENCH_ON_DEVICES(TunedDevices, kEmulatedReverse, kGpu);

TEST_P(TunedDevices, PlaneFusionOfARotatingCloud) {
  expect_the_same_bits(busy_deck({"grid.points=[20,18,16]", "stage.1.duration=0.07"}), "relay");
}

TEST_P(TunedDevices, PlaneFusionOfTwoComponents) {
  expect_the_same_bits(
      busy_deck({"grid.points=[16,24,16]", "stage.1.duration=0.06", "output={}", "boundary={}",
                 "gpe={components=2, g=[[20,5],[5,10]], mass=[1,2]}",
                 "initial={psi1='exp(-x^2 - y^2 - z^2)', psi2='exp(i*x - y^2 - z^2)'}"}),
      "relay");
}

class TunedGpu : public TunedDevices {};
QUENCH_ON_DEVICES(TunedGpu, kGpu);

TEST_P(TunedGpu, PlaneFusionOfMoreBlocksThanRunAtOnce) {
  expect_the_same_bits(
      busy_deck({"grid.points=[128,160,192]", "stage.1={duration=0.002, dt=0.0001}"}), "relay");
}

io::Deck plane_of_sweeps() {
  return busy_deck({"grid={points=[48,64], x=[-5,5], y=[-5,5]}", "boundary={y='wall'}", "output={}",
                    "gpe={g=20, potential='x^2 + y^2'}", "initial.psi=exp(i*x - x^2 - y^2)"});
}

TEST_P(TunedDevices, TheRowsOfSweeps) { expect_the_same_bits(plane_of_sweeps(), cuda::kRowsTopic); }

TEST_P(TunedDevices, TheShapesOfSweeps) { expect_the_same_bits(plane_of_sweeps(), "4 Fourier"); }

TEST_P(TunedDevices, TheShapesAndDepthOfRegisterStencils) {
  expect_the_same_bits(heat_deck(), "reach 4");
}

TEST_P(TunedDevices, TheShapesOfSharedStencils) {
  expect_the_same_bits(equations_deck({"grid.points=[40,12,9]", "grid.z=[0,9]",
                                       "equations.u=laplacian(laplacian(v))/100"}),
                       "rings");
}

TEST(Tuner, KeepsOnlyClearGainsAndFollowsNewTopics) {
  Tuning tuning;
  const auto time = [&] {
    const auto seconds = [&](const char* topic, const std::array<double, 3>& of_option) {
      const std::size_t option = tuning.choose(topic, {"usual", "second", "third"});
      tuning.questions[topic].has_run = true;
      return of_option[option];
    };
    tuning.choose("never run", {"usual", "other"});
    const double depth = seconds("depth", {10, 12, 8});
    return depth + seconds("noise", {1, 0.99, 1}) +
           (depth == 8 ? seconds("a new one", {1, 0, 2}) : 1);
  };
  tuning.choices["noise"] = "third";
  std::set<std::string> settled;
  app::Log log(Communicator::self(), /*is_silent=*/true);
  app::search_options(tuning, settled, time, log);
  EXPECT_EQ(tuning.choices, (Tuning::Choices{{"depth", "third"}, {"a new one", "second"}}));
  EXPECT_FALSE(settled.contains("never run"));
}

TEST(Tuner, AChoiceThatIsNotOnOfferIsTheUsualOne) {
  Tuning tuning;
  tuning.choices["shape"] = "of another version";
  EXPECT_EQ(tuning.choose("shape", {"usual", "other"}), 0);
}

TEST(TuningFile, OfEachFormatStillOpens) {
  const std::filesystem::path tests = std::filesystem::path(__FILE__).parent_path().parent_path();
  for (const char* stored : {"formats/1/tuning.json", "formats/2/tuning.json"}) {
    EXPECT_EQ(app::read_tuning(tests / stored, "a card"),
              (Tuning::Choices{{"a topic", "an option"}}));
  }
}

TEST(TuningFile, KeepsEachCardApartAndRefusesWhatItCannotRead) {
  const ScratchDirectory folder;
  const std::filesystem::path path = folder.path() / "new folder" / "tuning.json";
  EXPECT_TRUE(app::read_tuning(path, "one").empty());
  const Tuning::Choices choices{{"a topic, with \"quotes\": 2^3", "an option"}};
  app::write_tuning(path, "one", choices);
  app::write_tuning(path, "another", {{"b", "c"}});
  EXPECT_EQ(app::read_tuning(path, "one"), choices);
  EXPECT_TRUE(app::read_tuning(path, "a third").empty());
  for (const char* text : {R"({"format": 1, )", R"({"format": 99, "cards": {}})"}) {
    io::write_atomically(path, text);
    EXPECT_THROW(app::read_tuning(path, "one"), std::runtime_error);
  }
}

}  // namespace
}  // namespace quench::test
