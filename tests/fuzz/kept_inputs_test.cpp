#include <gtest/gtest.h>

#include "io/file/files.hpp"
#include "tests/fuzz/trials.hpp"

namespace quench::test {
namespace {

int try_each_in(const char* folder, void (*trial)(std::string_view)) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(
           std::filesystem::path(__FILE__).parent_path() / folder)) {
    EXPECT_NO_THROW(trial(io::read_text_file(entry))) << entry;
    ++count;
  }
  return count;
}

TEST(KeptInputs, OfFormulasPassTheirTrial) { EXPECT_GT(try_each_in("formula", try_formula), 0); }
TEST(KeptInputs, OfDecksPassTheirTrial) { EXPECT_GT(try_each_in("deck", try_deck), 0); }

}  // namespace
}  // namespace quench::test
