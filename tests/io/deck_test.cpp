#include "io/deck/deck.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "solvers/gpe/problem.hpp"
#include "tests/io/sample_deck.hpp"

namespace quench::io {
namespace {

using testing::HasSubstr;

double coupling(const Deck& deck, std::size_t stage) {
  return dynamic_cast<const gpe::GpeProblem&>(*deck.problem)
      .models[stage]
      .g[0][0]
      .value.re.constant();
}

TEST(Deck, FormulasStandWhereNumbersDo) {
  const Grid grid = parse_deck(kDeck, "deck.toml").problem->grid();
  EXPECT_EQ(grid.points, (Index3{32, 16, 1}));
  EXPECT_EQ(grid.coordinate(0, Index{0}), -3 + 3.0 / 32);
}

TEST(Deck, StagesTakeEqualStepsAndEndExactly) {
  const std::vector<Stage> stages = parse_deck(kDeck, "deck.toml").problem->stages;
  EXPECT_EQ(stages[0].steps(), 4);
  EXPECT_EQ(stages[1].steps(), 3);
  EXPECT_EQ(stages[1].clock_at(3), (Clock{1.3, 0.3}));
}

TEST(Deck, SetHoldsFromItsStageOn) {
  const Deck deck = parse_deck(kDeck, "deck.toml");
  EXPECT_EQ(coupling(deck, 0), 1.5);
  EXPECT_EQ(coupling(deck, 1), 4);
}

TEST(Deck, TheTextAsRunHoldsTheOverrides) {
  const std::vector<std::string> overrides{"gpe.g=half / 3", "grid.points=[8,9]",
                                           "stage.2.dt=1e-2"};
  const Deck again = parse_deck(parse_deck(kDeck, "deck.toml", overrides).text, "again.toml");
  EXPECT_EQ(coupling(again, 0), 0.5);
  EXPECT_EQ(again.problem->grid().points, (Index3{8, 9, 1}));
  EXPECT_EQ(again.problem->stages[1].steps(), 30);
}

TEST(Deck, ChoiceWordsIgnoreLetterCase) {
  const std::vector<std::string> overrides{"precision=SINGLE", "boundary.y=Wall"};
  const Deck deck = parse_deck(kDeck, "deck.toml", overrides);
  EXPECT_EQ(deck.problem->precision, Precision::kSingle);
  EXPECT_EQ(deck.problem->stages[1].boundaries[1], Boundary::kWall);
}

TEST(Deck, SetReachesWhateverUsesTheParameter) {
  const std::string text = edited("half = 1.5", "half = 1.5\nsin = 1\nfar = 'sin(width) + 1'");
  const auto later = [&](const std::string& set) {
    return coupling(
        parse_deck(text, "deck.toml", std::vector<std::string>{"gpe.g=far", "stage.2.set=" + set}),
        1);
  };
  EXPECT_EQ(later("{half=4}"), std::sin(8) + 1);
  EXPECT_EQ(later("{sin={table=[[0, 0], [6, 1]]}}"), 1.5);
  EXPECT_THAT(refusal(text, {"stage.2.set={half='far'}"}), HasSubstr("cycle"));
}

TEST(Deck, TheTimeBetweenCheckpointsHasEveryForm) {
  for (const std::string form : {"600", "10m", "00:10:00", "'00:10:00'", "400*half", "660-60"}) {
    const std::vector overrides{"checkpoint.every=" + form};
    EXPECT_EQ(parse_deck(kDeck, "deck.toml", overrides).checkpoint.every, 600) << form;
  }
  EXPECT_THAT(refusal(kDeck, {"checkpoint.every=often"}), HasSubstr("checkpoint.every: expected"));
}

TEST(Deck, MistakesAreNamedWithTheirLine) {
  const std::vector<std::array<const char*, 3>> cases{
      {"potential", "potental",
       "deck.toml:9: gpe.potental: unknown key; did you mean 'potential'?"},
      {"x^2/2", "widht*x",
       "deck.toml:9: gpe.potential: unknown name 'widht'; did you mean 'width'?"},
      {"x^2/2", "x^2/*2", "\n    x^2/*2\n        ^"},
      {"x^2/2", "z", "deck.toml:9: gpe.potential: a 2D grid has no coordinate 'z'"},
      {"x^2/2", "i*x", "deck.toml:9: gpe.potential: this must be real"},
      {"x^2/2", "density", "deck.toml:9: gpe.potential: this may not depend on the fields"},
      {"half = 1.5", "half = 'width'", "cycle: half -> width -> half"},
      {"half = 1.5", "half = 1,5", "the decimal mark is '.'"},
      {"half = 1.5", "half =\u00A01.5", "this is a no-break space"},
      {"half = 1.5", "half = nan", "deck.toml:3: parameters.half: the number is not finite"},
      {"half = 1.5", "half = 1\npi = 3", "deck.toml:4: parameters.pi: the name 'pi' is reserved"},
      {"4 * 4", "9 / 2", "deck.toml:5: grid.points.2: must be a whole number"},
      {"[0, 1]", "[1, 0]", "deck.toml:7: grid.y: the lower face must come first"},
      {"dt = 0.3", "dt = 0", "deck.toml:15: stage.1.dt: must be positive"},
      {"dt = 0.3", "dt = 1e-300", "the limit is 10^12"},
      {"half = 4", "hlaf = 4", "deck.toml:17: stage.2.set.hlaf: [parameters] does not declare"},
      {"[0, 0.5]", "[0, 2]", "deck.toml:21: output.probes.middle: y = 2 lies outside the box"},
      {"middle", "norm", "already has a column of this name"},
      {"middle", "'a,<b>'", "a name is made of"},
      {"psi = \"exp(-x^2)\"", "", "needs 'psi' or 'file'"}};
  for (const auto& [from, to, message] : cases) {
    EXPECT_THAT(refusal(edited(from, to)), HasSubstr(message));
  }
}

TEST(Deck, ASolveTakesIntervalsButNoSteps) {
  EXPECT_EQ(refusal(kDeck, {"stage=[{kind='ground_state', snapshot_every=1}]"}), "accepted");
  EXPECT_THAT(refusal(kDeck, {"stage=[{kind='ground_state', dt=1}]"}),
              HasSubstr("stage.1.dt: a stage of kind \"ground_state\" has no use for this key"));
}

TEST(Deck, MistakenOverridesAreNamed) {
  EXPECT_THAT(refusal(kDeck, {"parameters.halff=2"}), HasSubstr("did you mean 'half'?"));
  EXPECT_THAT(refusal(kDeck, {"stage.3.dt=1"}), HasSubstr("a number from 1 to 2"));
  EXPECT_THAT(refusal(kDeck, {"gpe.g"}), HasSubstr("expected KEY=VALUE"));
  EXPECT_THAT(refusal(kDeck, {"gpe.mass=-1"}), HasSubstr("--set gpe.mass: must be positive"));
  EXPECT_THAT(refusal(kDeck, {"gpe.rotation=1", "boundary.x=wall"}), HasSubstr("x has walls"));
}

// Any other exception, or a crash, fails this test.
TEST(Deck, ADamagedDeckIsAcceptedOrRefusedWithItsName) {
  const std::string alphabet = "[]{}\"'=,.\n -+*^()0129exyzti#";
  std::mt19937 engine(8);
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text = kDeck;
    for (auto edits = 1 + engine() % 2; edits > 0; --edits) {
      const std::size_t place = engine() % text.size();
      const std::size_t removed = engine() % 4;
      text.replace(place, removed, 1, alphabet[engine() % alphabet.size()]);
    }
    ASSERT_THAT(refusal(text), testing::AnyOf("accepted", testing::StartsWith("deck.toml:")))
        << text;
  }
}

}  // namespace
}  // namespace quench::io
