#include "app/bench/cases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "kernels/formula/spelling.hpp"
#include "solvers/errors.hpp"

namespace quench::app {
namespace {

using Overrides = std::vector<std::string>;

// An off-centre cloud sloshing in a harmonic trap. The stage is longer than any measurement.
constexpr const char* kDeck = R"toml(
[parameters]
r2 = 0

[gpe]
potential = "r2/2"
g = 500

[initial]
psi = "exp(-r2/8 + x/4)"

[[stage]]
duration = 1e5
dt = 1e-4
)toml";

const std::map<std::string, Overrides>& variants() {
  static const std::map<std::string, Overrides> all{
      {"single", {"precision=single"}},
      {"moving", {"gpe.potential=r2/2 - x*sin(t)/2 + sin(t)^2/8"}},
      {"rotating", {"gpe.rotation=0.5"}},
      {"walls", {}},
      {"ground", {"initial={}", "stage=[{kind='ground_state'}]"}},
      {"cpu", {}}};
  return all;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

[[noreturn]] void refuse(const std::string& name) {
  std::vector<std::string> words;
  for (const auto& [word, overrides] : variants()) words.push_back("-" + word);
  throw InputError(fmt::format(
      "unknown benchmark '{}'; a name is gpe-, a grid such as 256^3 or 320x320x96, and any of {}",
      name, fmt::join(words, ", ")));
}

// Empty unless the text is like 256^3 or 320x96.
std::vector<std::string> point_counts(const std::string& text) {
  std::vector<std::string> counts = split(text, 'x');
  if (text.ends_with("^2") || text.ends_with("^3")) {
    counts.assign(text.back() - '0', text.substr(0, text.size() - 2));
  }
  const auto is_number = [](const std::string& count) {
    return !count.empty() && count.find_first_not_of("0123456789") == std::string::npos;
  };
  if (counts.size() > kAxes || !std::ranges::all_of(counts, is_number)) counts.clear();
  return counts;
}

}  // namespace

BenchCase make_case(const std::string& name) {
  const std::vector<std::string> words = split(formula::lower_case(name), '-');
  if (words.size() < 2 || words[0] != "gpe") refuse(name);
  const std::vector<std::string> counts = point_counts(words[1]);
  if (counts.empty()) refuse(name);
  const auto has = [&](const char* word) { return std::ranges::count(words, word) > 0; };

  const auto axes = std::span(kAxisNames).first(counts.size());
  Overrides plain{fmt::format("grid.points=[{}]", fmt::join(counts, ",")),
                  fmt::format("parameters.r2={}^2", fmt::join(axes, "^2 + "))};
  for (const char* axis : axes) plain.push_back(fmt::format("grid.{}=[-10,10]", axis));
  if (has("single")) plain.emplace_back("precision=single");

  Overrides full = plain;
  for (const std::string& word : std::span(words).subspan(2)) {
    if (!variants().contains(word)) refuse(name);
    std::ranges::copy(variants().at(word), std::back_inserter(full));
  }
  if (has("walls")) {
    for (const char* axis : axes) full.push_back(fmt::format("boundary.{}=wall", axis));
  }
  return {name, io::parse_deck(kDeck, name, full), io::parse_deck(kDeck, name, plain), has("cpu")};
}

std::vector<std::string> default_cases(bool has_gpu) {
  if (!has_gpu) return {"gpe-128^3-cpu"};
  return {"gpe-256^3",        "gpe-512^3",          "gpe-512^3-single", "gpe-2048^2",   "gpe-256^2",
          "gpe-256^3-moving", "gpe-256^3-rotating", "gpe-256^3-ground", "gpe-128^3-cpu"};
}

}  // namespace quench::app
