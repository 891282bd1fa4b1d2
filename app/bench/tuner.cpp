#include "app/bench/tuner.hpp"

#include <fmt/format.h>

namespace quench::app {
namespace {

// A smaller gain could be noise, and would replace a choice that suits other cases too.
constexpr double kLeastGain = 0.02;

void search_topic(cuda::Tuning& tuning, const std::string& topic,
                  const std::function<double()>& time, Log& log) {
  const std::vector<std::string> options = tuning.questions.at(topic).options;
  log.say("  " + topic);
  std::vector<double> seconds;
  for (const std::string& option : options) {
    tuning.explored = seconds.empty() ? topic : "";
    tuning.choices[topic] = option;
    seconds.push_back(time());
    log.say(fmt::format("    {:<48}{:>10.4g} ms", option, 1e3 * seconds.back()));
  }
  const auto best = std::ranges::min_element(seconds);
  if (*best < (1 - kLeastGain) * seconds.front()) {
    tuning.choices[topic] = options[best - seconds.begin()];
    log.say("    keeps " + tuning.choices[topic]);
  } else {
    tuning.choices.erase(topic);
  }
}

}  // namespace

// The topics are listed anew after each search, because a choice may change which kernels run.
void search_options(cuda::Tuning& tuning, std::set<std::string>& settled,
                    const std::function<double()>& time, Log& log) {
  for (;;) {
    for (auto& [topic, question] : tuning.questions) question.has_run = false;
    time();
    const auto open = std::ranges::find_if(tuning.questions, [&](const auto& entry) {
      const auto& [topic, question] = entry;
      return question.has_run && question.options.size() > 1 && !settled.contains(topic);
    });
    if (open == tuning.questions.end()) return;
    settled.insert(open->first);
    search_topic(tuning, open->first, time, log);
  }
}

}  // namespace quench::app
