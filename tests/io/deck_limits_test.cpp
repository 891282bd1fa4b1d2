// Input past each limit of docs/limits.md is refused, and input just within it is not.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "io/deck/dotted_keys.hpp"
#include "tests/io/sample_deck.hpp"

namespace quench::io {
namespace {

using testing::HasSubstr;

// `pattern` sees the numbers of this piece and the one before.
std::string repeated(const char* pattern, int count) {
  std::string text;
  for (int i = 1; i <= count; ++i) text += fmt::format(fmt::runtime(pattern), i, i - 1);
  return text;
}

std::string with_parameters(const std::string& lines) {
  return edited("half = 1.5", "half = 1.5\np0 = 'x'\n" + lines);
}

TEST(DeckLimits, AKeyOfEndlessPartsIsRefusedBeforeItIsParsed) {
  const std::string key = repeated("a . ", 200'000) + "a";
  EXPECT_EQ(refusal("\n" + key + " = 1"), "deck.toml:2: a key may have at most 64 parts");
  EXPECT_THAT(refusal("[" + repeated("'=,'.", 100'000) + "a]"), HasSubstr("64 parts"));
  EXPECT_THAT(refusal(kDeck, {key + "=1"}), HasSubstr("64 parts"));
}

TEST(DeckLimits, DotsInTextsCommentsAndListsAreNoPartsOfAKey) {
  const std::string dots(100, '.');
  for (const std::string& text :
       {"# " + dots, "a = '" + dots + "'", R"(a = "\")" + dots + '"', "a = '''\n'" + dots + "''''",
        "a = [" + repeated("{}.5, ", 100) + "]", "a = " + repeated("{}.5*x + ", 100)}) {
    EXPECT_EQ(find_deep_key(text), std::nullopt) << text;
    EXPECT_NE(find_deep_key(fmt::format("{}\nb = ''\n{}", text, dots)), std::nullopt) << text;
  }
}

TEST(DeckLimits, ALongChainOfParametersIsSharedNotExpanded) {
  EXPECT_EQ(refusal(with_parameters(repeated("p{0} = 'p{1} * p{1}'\n", 20'000)),
                    {"gpe.potential=p20000"}),
            "accepted");
}

TEST(DeckLimits, OperationsCountWithThoseOfTheParameters) {
  const std::string line = "p{0} = 'p{1}" + repeated("+x", 30'000) + "'\n";
  EXPECT_EQ(refusal(with_parameters(repeated(line.c_str(), 3)), {"gpe.potential=p3"}), "accepted");
  EXPECT_THAT(refusal(with_parameters(repeated(line.c_str(), 4))),
              HasSubstr("parameters.p4: with the parameters, this comes to more than 100000"));
  // Each derivative of p1 is a thousand operations.
  EXPECT_THAT(refusal(with_parameters("p1 = 'x" + repeated("+sin({}*x)", 500) + "'"),
                      {"gpe.potential=x" + repeated("+dx({}*p1)", 5000)}),
              HasSubstr("more than 100000 operations"));
}

TEST(DeckLimits, OfStagesColumnsAndNames) {
  const auto stages = [](int count) {
    return kDeck + repeated("[[stage]]\nduration = 0\n", count - 2);
  };
  EXPECT_EQ(refusal(stages(10'000)), "accepted");
  EXPECT_THAT(refusal(stages(10'001)),
              HasSubstr("deck.toml:13: stage: a deck may have at most 10000"));
  const auto columns = [](int count) {
    return kDeck + ("[output.maxima]\n" + repeated("c{} = 1\n", count));
  };
  EXPECT_EQ(refusal(columns(1000)), "accepted");
  EXPECT_THAT(refusal(columns(1001)), HasSubstr("output.maxima: there may be at most 1000"));
  EXPECT_EQ(refusal(edited("middle", std::string(128, 'a'))), "accepted");
  EXPECT_THAT(refusal(edited("middle", std::string(129, 'a'))),
              HasSubstr("at most 128 characters"));
}

TEST(DeckLimits, OfPoints) {
  EXPECT_EQ(refusal(kDeck, {"grid.points=['2^26', '2^14']"}), "accepted");
  EXPECT_THAT(refusal(kDeck, {"grid.points=['2^26', '2^14 + 1']"}), HasSubstr("the limit is 2^40"));
  EXPECT_THAT(refusal(kDeck, {"grid.points=['2^26 + 1', 1]"}), HasSubstr("from 1 to 67108864"));
  EXPECT_EQ(refusal(kDeck, {"precision=single", "grid.points=[1, '2^23']"}), "accepted");
  EXPECT_THAT(refusal(kDeck, {"precision=single", "stage.2.grid.points=[1, '2^23 + 1']"}),
              HasSubstr("stage.2.grid: single precision allows at most 2^23"));
}

TEST(DeckLimits, OfOutputsCountNoMoreThanOneAStep) {
  EXPECT_EQ(refusal(kDeck, {"output.snapshot_every=1e-20"}), "accepted");
  const std::string tiny = "stage.1.dt=1e-11";
  EXPECT_EQ(refusal(kDeck, {tiny, "output.snapshot_every=2e-7"}), "accepted");
  EXPECT_THAT(refusal(kDeck, {tiny, "output.snapshot_every=9e-8"}),
              HasSubstr("stage.1: a snapshot every 9e-08 makes more than 10^7"));
  EXPECT_THAT(refusal(kDeck, {tiny, "output.views.a={x=0, every=1e-8}"}),
              HasSubstr("a frame of a view"));
  EXPECT_THAT(refusal(kDeck, {tiny, "output.diagnostics_every=1e-10"}), HasSubstr("10^9"));
}

}  // namespace
}  // namespace quench::io
