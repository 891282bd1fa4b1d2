// The choices that `quench bench --tune` can make for a card. None of them changes a bit of a
// result.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace quench::cuda {

// The topic whose options name the values of RowLayout.
constexpr const char* kRowsTopic = "rows of sweeps";

struct Tuning {
  // The name of the chosen option for each topic. A topic is a kind of kernel.
  using Choices = std::map<std::string, std::string>;

  struct Question {
    std::vector<std::string> options;  // the first is the default
    bool has_run = false;              // whether a kernel that depends on the answer has run
  };

  // The index of the chosen option. A stored choice that is not on offer counts as the first.
  std::size_t choose(const std::string& topic, const std::vector<std::string>& options) {
    questions[topic].options = options;
    const auto choice = choices.find(topic);
    if (choice == choices.end()) return 0;
    return static_cast<std::size_t>(std::ranges::find(options, choice->second) - options.begin()) %
           options.size();
  }

  Choices choices;
  std::map<std::string, Question> questions;  // the topics that have come up so far
  std::string explored;                       // all options of this topic are compiled side by side
};

}  // namespace quench::cuda
