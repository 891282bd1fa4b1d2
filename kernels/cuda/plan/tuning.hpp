// The choices that `quench bench --tune` can make for a card. None of them changes a bit of a
// result.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace quench::cuda {

// The topic whose options name the values of Rows.
constexpr const char* kRowsTopic = "rows of sweeps";

struct Tuning {
  // By topic, which is a kind of kernel: the name of an option.
  using Choices = std::map<std::string, std::string>;

  struct Question {
    std::vector<std::string> options;  // the first is what the rules choose
    bool has_run = false;              // a kernel that depends on the answer
  };

  // The place of the chosen option. A choice that is not on offer counts as the first.
  std::size_t choose(const std::string& topic, const std::vector<std::string>& options) {
    questions[topic].options = options;
    const auto choice = choices.find(topic);
    if (choice == choices.end()) return 0;
    return static_cast<std::size_t>(std::ranges::find(options, choice->second) - options.begin()) %
           options.size();
  }

  Choices choices;
  std::map<std::string, Question> questions;  // that have come up so far
  std::string explored;                       // all options of this topic are compiled side by side
};

}  // namespace quench::cuda
