#include "io/file/json.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "io/file/summary.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {
namespace {

using Limits = std::numeric_limits<double>;

Summary summary_with(DiagnosticsRow values) {
  return {.status = kFinished,
          .stages = {{"evolve", 0.1, 0.01, Index{1} << 60, 2, {1, 10, 0.1, std::move(values)}}},
          .snapshots = {3, 0.1},
          .views = {{"mid", {2, 0.05}}},
          .vortices = {4, 0.07},
          .failed_stage = 1,
          .inputs = {{"stage.2.set.k", "00ff"}}};
}

std::string refusal_of_summary(const std::string& text) try {
  parse_summary(text, "summary.json");
  return "";
} catch (const InputError& error) {
  return error.what();
}

TEST(Json, ASummaryKeepsEveryBitOfItsNumbers) {
  std::mt19937_64 engine(13);
  DiagnosticsRow values{
      {"a", -0.0}, {"b", Limits::denorm_min()}, {"c", Limits::max()}, {"d", 1e19}};
  while (values.size() < 5000) {
    const auto value = std::bit_cast<double>(engine());
    if (std::isfinite(value)) values.emplace(std::to_string(values.size()), value);
  }
  const std::string text = print_summary(summary_with(values));
  const Summary again = parse_summary(text, "");
  for (const auto& [column, value] : values) {
    EXPECT_EQ(std::bit_cast<std::uint64_t>(again.stages.at(0).last.values.at(column)),
              std::bit_cast<std::uint64_t>(value));
  }
  EXPECT_TRUE(print_summary(again) == text);
}

TEST(Json, WhatJsonCannotHoldLeavesASummaryReadable) {
  Summary summary = summary_with({{"a", Limits::quiet_NaN()}, {"b", Limits::infinity()}, {"c", 1}});
  summary.error = "caf\xE9 \"\u03C8\"\n";
  const std::string text = print_summary(summary);
  EXPECT_EQ(parse_summary(text, "").stages.at(0).last.values, (DiagnosticsRow{{"c", 1}}));
  EXPECT_EQ(strings_in(parse_json(text)).at("error"), "caf\uFFFD \"\u03C8\"\n");
}

TEST(Json, DamageIsRefusedWithItsCause) {
  const std::string deep = std::string(200'000, '[') + std::string(200'000, ']');
  EXPECT_THAT(refusal_of_summary("{\"a\": " + deep + "}"), testing::HasSubstr("nested too deeply"));
  EXPECT_THAT(refusal_of_summary(deep), testing::HasSubstr("not a JSON object"));
  EXPECT_THAT(refusal_of_summary(R"({"format": 1e999})"), testing::HasSubstr("not valid JSON"));
  EXPECT_THAT(refusal_of_summary(R"({"format": "2"})"), testing::HasSubstr("lacks \"format\""));
  const std::string whole = print_summary(summary_with({}));
  for (std::size_t size = 0; size + 1 < whole.size(); ++size)
    EXPECT_THAT(refusal_of_summary(whole.substr(0, size)), testing::HasSubstr("not valid JSON"));
}

TEST(Json, AMemberOfAnyTypeIsReadOrRefused) {
  const Json whole = parse_json(print_summary(summary_with({})));
  const Json leaves = whole.flatten();
  const Json others = Json::parse(R"([null, true, 1.5, "text", [], [1], {}, {"a": 1}])");
  for (const auto& [leaf, value] : leaves.items()) {
    for (Json::json_pointer member(leaf); !member.empty(); member.pop_back()) {
      for (const Json& other : others) {
        Json changed = whole;
        changed[member] = other;
        EXPECT_NO_THROW(refusal_of_summary(print_json(changed))) << member.to_string();
      }
    }
  }
}

}  // namespace
}  // namespace quench::io
