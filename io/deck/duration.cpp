#include "io/deck/duration.hpp"

#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "kernels/base/text.hpp"

namespace quench::io {
namespace {

constexpr double kMinute = 60;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;

}  // namespace

std::optional<double> parse_duration(std::string_view text) {
  static const std::map<std::string, double> units{
      {"ms", 1e-3},    {"s", 1},         {"sec", 1},          {"second", 1},        {"seconds", 1},
      {"m", kMinute},  {"min", kMinute}, {"minute", kMinute}, {"minutes", kMinute}, {"h", kHour},
      {"hour", kHour}, {"hours", kHour}, {"d", kDay},         {"day", kDay},        {"days", kDay}};
  // The unit of each number in Slurm's forms, keyed by the separators between the numbers.
  static const std::map<std::string, std::vector<double>> clock_forms{
      {"", {1}},
      {":", {kMinute, 1}},
      {"::", {kHour, kMinute, 1}},
      {"-", {kDay, kHour}},
      {"-:", {kDay, kHour, kMinute}},
      {"-::", {kDay, kHour, kMinute, 1}}};

  const std::string lowered = formula::lower_case(text);
  if (lowered == "unlimited") return std::numeric_limits<double>::infinity();  // as squeue has it
  std::string_view rest = lowered;
  const auto take = [&](const char* characters) {
    const std::string taken(rest.substr(0, rest.find_first_not_of(characters)));
    rest.remove_prefix(taken.size());
    return taken;
  };
  std::vector<double> numbers;
  std::vector<double> scales;
  std::string marks;
  for (take(" \t"); !rest.empty(); take(" \t")) {
    double& number = numbers.emplace_back();
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    if (error != std::errc() || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
    rest.remove_prefix(end - rest.data());
    take(" \t");
    const std::string word = take("abcdefghijklmnopqrstuvwxyz");
    if (word.empty()) {
      const std::string mark = take(":-");
      if (mark.size() != (rest.empty() ? 0 : 1)) return std::nullopt;
      marks += mark;
      continue;
    }
    if (!units.contains(word)) return std::nullopt;
    scales.push_back(units.at(word));
  }
  if (scales.empty() && clock_forms.contains(marks)) {
    scales = clock_forms.at(marks);
  } else if (!marks.empty()) {
    return std::nullopt;
  }
  if (scales.size() != numbers.size()) return std::nullopt;
  return std::inner_product(numbers.begin(), numbers.end(), scales.begin(), 0.0);
}

}  // namespace quench::io
