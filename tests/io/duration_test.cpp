#include "io/deck/duration.hpp"

#include <gtest/gtest.h>

#include <map>

namespace quench::io {
namespace {

TEST(Duration, ReadsWhatPeopleAndSchedulersWrite) {
  const std::map<std::string, double> seconds{
      {"20s", 20},      {"90m", 5400},      {"11:50:00", 42600},   {"2-00:00:01", 172801},
      {"1-12", 129600}, {"59:30", 3570},    {" 1H 30 Min ", 5400}, {"1.5h", 5400},
      {"2e1", 20},      {".5 days", 43200}, {"250ms", 0.25},       {"0s", 0}};
  for (const auto& [text, expected] : seconds) EXPECT_EQ(parse_duration(text), expected) << text;
}

TEST(Duration, RefusesTheRest) {
  for (const char* text : {"", "m", "-5s", "1h30", "1,5h", "1:2:3:4", "1:", "1:30m", "5 6", "inf",
                           "nan", "1e999s", "3 weeks", "1h-2", "1 30:", "1::2 3"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

}  // namespace
}  // namespace quench::io
