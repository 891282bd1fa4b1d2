#include "io/deck/changes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "io/deck/document.hpp"
#include "io/deck/entry.hpp"
#include "kernels/formula/spelling.hpp"
#include "solvers/errors.hpp"

namespace quench::io {
namespace {

using MaybeEntry = std::optional<Entry>;

constexpr const char* kAdvice =
    "--resume allows other output, other later stages, and a longer duration at the same step";

// "stage.dt" for "stage.2.dt". The last part alone could be any name of the user's.
std::string general_key(const Entry& entry) {
  const std::string& key = entry.key();
  return key.starts_with("stage.") ? "stage" + key.substr(key.find('.', key.find('.') + 1)) : key;
}

// What a key means, without the differences of spelling.
std::string meaning_of(const Entry& entry) {
  if (const auto* real = entry.node().as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* whole = entry.node().as_integer()) {
    return fmt::format("{}", static_cast<double>(whole->get()));
  }
  if (const auto* truth = entry.node().as_boolean()) return truth->get() ? "true" : "false";
  if (!entry.node().is_string()) return entry.node().is_table() ? "a table" : "a list";
  std::string text = entry.text();
  if (entry.name() == "file" || entry.name() == "dataset") return text;
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  double number = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr == end) return fmt::format("{}", number);
  static const std::set<std::string> choices{"precision", "stage.kind", "stage.method", "gpe.units",
                                             "gpe.dipolar.kernel"};
  const bool is_choice = choices.contains(general_key(entry)) ||
                         formula::lower_case(text) == "hold_norm" ||
                         entry.key().ends_with("boundary." + entry.name());
  return is_choice ? formula::lower_case(text) : text;
}

bool is_default(const Entry& entry, bool has_own_equations) {
  static const std::set<std::pair<std::string, std::string>> defaults{
      {"precision", "double"},
      {"seed", "1"},
      {"initial.time", "0"},
      {"stage.kind", "evolve"},
      {"stage.method", "split_step"},
      {"stage.method", "rkl2"},
      {"stage.order", "4"},
      {"gpe.units", "natural"},
      {"gpe.dipolar.kernel", "isolated"},
      {"gpe.components", "1"}};
  const std::string key = general_key(entry);
  if (has_own_equations && key == "stage.method") return meaning_of(entry) == "stencil";
  return defaults.contains({key, meaning_of(entry)});
}

// A project may have been moved or copied as a whole.
bool is_same_file(const std::filesystem::path& now, const std::filesystem::path& before) {
  std::error_code missing;
  if (equivalent(now, before, missing)) return true;
  if (!exists(now, missing) || !exists(before, missing)) return now.filename() == before.filename();
  std::ifstream ours(now, std::ios::binary);
  std::ifstream theirs(before, std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return std::equal(Bytes(ours), Bytes(), Bytes(theirs), Bytes());
}

class Comparison {
 public:
  explicit Comparison(bool has_own_equations) : has_own_equations_(has_own_equations) {}

  // Of the keys of two tables, apart from the `free` ones.
  void compare_members(const MaybeEntry& now, const MaybeEntry& before,
                       const std::set<std::string>& free = {}) {
    for (const auto& [name, pair] : paired_members(now, before)) {
      if (!free.contains(name)) compare(pair.first, pair.second);
    }
  }

  // Parameters count only if something that counts names them.
  void note_parameters(const Entry& now, const Entry& before) {
    for (const auto& [name, pair] : paired_members(now, before)) parameters_.emplace(name, pair);
  }

  void compare_parameters() {
    while (!names_.empty()) {
      const std::string name = names_.extract(names_.begin()).value();
      while (const auto definition = parameters_.extract(name)) {
        compare(definition.mapped().first, definition.mapped().second);
      }
    }
  }

 private:
  using Pair = std::pair<MaybeEntry, MaybeEntry>;

  static std::map<std::string, Pair> paired_members(const MaybeEntry& now,
                                                    const MaybeEntry& before) {
    std::map<std::string, Pair> pairs;
    for (const Entry& member : now ? now->members() : std::vector<Entry>())
      pairs[member.name()].first = member;
    for (const Entry& member : before ? before->members() : std::vector<Entry>())
      pairs[member.name()].second = member;
    return pairs;
  }

  void compare(const MaybeEntry& now, const MaybeEntry& before) {
    const auto is_table = [](const MaybeEntry& entry) {
      return !entry || entry->node().is_table();
    };
    if (is_table(now) && is_table(before)) {
      compare_members(now, before);
    } else if (now && before) {
      compare_values(*now, *before);
    } else if (now && !is_default(*now, has_own_equations_)) {
      now->fail(fmt::format("the run began without this key; {}", kAdvice));
    } else if (before && !is_default(*before, has_own_equations_)) {
      throw InputError(fmt::format("{}: the run began with this key, which the deck now lacks; {}",
                                   before->key(), kAdvice));
    }
  }

  void compare_values(const Entry& now, const Entry& before) {
    const bool is_list = now.node().is_array() || before.node().is_array();
    const std::vector<Entry> items = now.items();
    const std::vector<Entry> earlier_items = before.items();
    if (is_list && items.size() == earlier_items.size()) {
      for (std::size_t i = 0; i < items.size(); ++i) compare(items[i], earlier_items[i]);
      return;
    }
    if (now.name() == "file" && now.node().is_string() &&
        is_same_file(meaning_of(now), meaning_of(before)))
      return;
    if (is_list || meaning_of(now) != meaning_of(before)) {
      std::ostringstream was;
      was << toml::node_view(before.node());
      now.fail(fmt::format("the run began with {}; {}",
                           before.node().is_value() ? was.str() : "something else", kAdvice));
    }
    if (now.node().is_string()) note_names(now.text());
  }

  void note_names(std::string formula) {
    std::ranges::replace_if(
        formula, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
    std::istringstream words(formula);
    for (std::string word; words >> word;) names_.insert(word);
  }

  bool has_own_equations_;
  std::multimap<std::string, Pair> parameters_;
  std::set<std::string> names_;
};

// By their values, since they may be formulas of parameters that serve nothing else.
void compare_steps(const Entry& entry, const Stage& stage, const StageSummary& before,
                   bool is_last) {
  constexpr double kRounding = 1e-12;
  if (is_last && before.duration == 0) return;
  const bool same_duration = stage.duration == before.duration;
  if (!same_duration && (!is_last || stage.duration < before.duration)) {
    entry.require("duration")
        .fail(fmt::format("the run began with {}; {}", before.duration, kAdvice));
  }
  if (std::fabs(stage.dt() - before.dt) <= kRounding * before.dt) return;
  const auto steps = [](double dt) {
    return dt > 0 ? fmt::format("steps of {}", dt) : "steps of the solver's choice";
  };
  entry.find("dt").value_or(entry).fail(
      fmt::format("dt and duration now give {}, but the run began with {}; {}", steps(stage.dt()),
                  steps(before.dt), kAdvice));
}

}  // namespace

void require_same_past(const Deck& deck, const std::string& earlier_deck,
                       std::span<const StageSummary> begun) {
  const toml::table earlier = parse_document(earlier_deck, "the earlier deck", {});
  const Entry& now = *deck.root;
  const Entry before(earlier);
  Comparison comparison(now.find("equations").has_value());
  comparison.compare_members(now, before, {"title", "parameters", "stage", "output", "checkpoint"});
  comparison.note_parameters(now.section("parameters"), before.section("parameters"));

  if (const auto rates = now.find("equations");
      rates && !deck.problem->stages.front().observables.probes.empty()) {
    const std::string first = before.require("equations").members().front().name();
    if (rates->members().front().name() != first)
      rates->fail(fmt::format("the run began with {} as the first field, which probes read; {}",
                              first, kAdvice));
  }

  const std::vector<Entry> stages = now.require("stage").items();
  const std::vector<Entry> earlier_stages = before.require("stage").items();
  if (std::min(stages.size(), earlier_stages.size()) < begun.size()) {
    now.require("stage").fail(fmt::format("the run has reached stage {}, which the deck lacks; {}",
                                          begun.size(), kAdvice));
  }
  for (std::size_t i = 0; i < begun.size(); ++i) {
    comparison.compare_members(stages[i], earlier_stages[i],
                               {"set", "duration", "dt", "snapshot_every", "diagnostics_every"});
    comparison.note_parameters(stages[i].section("set"), earlier_stages[i].section("set"));
    compare_steps(stages[i], deck.problem->stages[i], begun[i], i + 1 == begun.size());
  }
  comparison.compare_parameters();
}

}  // namespace quench::io
