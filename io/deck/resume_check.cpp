#include "io/deck/resume_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "io/deck/document.hpp"
#include "io/deck/entry.hpp"
#include "kernels/base/text.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {
namespace {

using MaybeEntry = std::optional<Entry>;

constexpr double kRoundingOfSteps = 1e-12;

constexpr const char* kAdvice =
    "--resume allows other output, checks and later stages, and another end of the current one at "
    "the same step. To start again, use --overwrite";

// An entry's value in a canonical form, without differences of spelling. `deck` is any entry of the
// current deck, whose readers know which keys hold keywords.
std::string meaning_of(const Entry& entry, const Entry& deck) {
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
  const std::string word = formula::lower_case(text);
  const bool is_keyword =
      deck.takes_keyword(entry.key()) || word == "hold_norm" || word == "insulated";
  return is_keyword ? word : text;
}

// Whether an entry has the same effect as `default_entry`, the default that the deck's readers
// recorded for its key.
bool has_default_value(const Entry& entry, const Entry& default_entry) {
  const Entry& deck = default_entry;
  const auto meaning = [&](const Entry& any_entry) { return meaning_of(any_entry, deck); };
  if (entry.node().is_table()) {  // a boundary's conditions, which may amount to an insulated wall
    // Heat's flux of 0 is an insulated face. That of a field of [equations] is a closed one.
    const bool is_face = entry.key().ends_with("boundary." + entry.name());
    return is_face && meaning(default_entry) == "insulated" &&
           std::ranges::all_of(entry.members(), [&](const Entry& condition) {
             return meaning(condition) == (condition.name() == "flux" ? "0" : "insulated");
           });
  }
  if (!entry.node().is_array()) return meaning(entry) == meaning(default_entry);
  const std::vector<Entry> items = entry.items();
  if (default_entry.node().is_array())
    return std::ranges::equal(items, default_entry.items(), has_default_value);
  // One value stands for a list of that value, except that a single norm is the total.
  return entry.key() != "gpe.norm" && std::ranges::all_of(items, [&](const Entry& item) {
           return has_default_value(item, default_entry);
         });
}

// Compares the files of an array that has no checksum: one from format 1, or an initial state that
// has been deleted. Their paths may differ, because a project may have been moved or copied as a
// whole.
bool is_same_file(const std::filesystem::path& now, const std::filesystem::path& before) {
  std::error_code missing;
  if (equivalent(now, before, missing)) return true;
  if (!exists(now, missing) || !exists(before, missing)) return now.filename() == before.filename();
  std::ifstream ours(now, std::ios::binary);
  std::ifstream theirs(before, std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return std::equal(Bytes(ours), Bytes(), Bytes(theirs), Bytes());
}

// Compares the current deck with the earlier one, and throws at the first difference that matters.
class Comparison {
 public:
  Comparison(const Entry& deck, const InputChecksums& inputs, const InputChecksums& earlier_inputs,
             const char* advice = kAdvice)
      : deck_(deck), inputs_(inputs), earlier_inputs_(earlier_inputs), advice_(advice) {}

  // Compares the members of two tables, apart from the `free` ones.
  void compare_members(const MaybeEntry& now, const MaybeEntry& before,
                       const std::set<std::string>& free = {}) {
    for (const auto& [name, pair] : paired_members(now, before)) {
      if (!free.contains(name)) compare(pair.first, pair.second);
    }
  }

  // Sets parameters aside for compare_parameters, which compares only those that a compared formula
  // names.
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
    const Entry& either = now ? *now : before.value();
    if (now && before && (!now->node().is_table() || !before->node().is_table())) {
      compare_values(*now, *before);
    } else if (now && before) {
      compare_members(now, before, compare_arrays(*now));
    } else if (const MaybeEntry default_entry = deck_.default_of(either.key());
               !default_entry && either.node().is_table()) {
      compare_members(now, before);
    } else if (!default_entry || !has_default_value(either, *default_entry)) {
      if (now) now->fail(fmt::format("the run began without this key; {}", advice_));
      throw InputError(fmt::format("{}: the run began with this key, which the deck now lacks; {}",
                                   either.key(), advice_));
    }
  }

  // Compares the arrays or rows that a table names by their checksums, if both decks have one.
  // Returns the keys that then need no comparison.
  [[nodiscard]] std::set<std::string> compare_arrays(const Entry& table) const {
    const auto now = inputs_.find(table.key());
    const auto before = earlier_inputs_.find(table.key());
    if (now == inputs_.end() || before == earlier_inputs_.end()) return {};
    if (now->second != before->second) {
      table.require("file").fail(
          "the run began with other values than this file holds; restore them, or start again with "
          "--overwrite");
    }
    return {"file", "dataset", "columns"};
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
        is_same_file(meaning_of(now, deck_), meaning_of(before, deck_)))
      return;
    if (is_list || meaning_of(now, deck_) != meaning_of(before, deck_)) {
      std::ostringstream was;
      was << toml::node_view(before.node());
      now.fail(fmt::format("the run began with {}; {}",
                           before.node().is_value() ? was.str() : "something else", advice_));
    }
    if (now.node().is_string()) note_names(now.text());
  }

  void note_names(std::string formula) {
    std::ranges::replace_if(
        formula, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
    std::istringstream words(formula);
    for (std::string word; words >> word;) names_.insert(word);
  }

  const Entry& deck_;
  const InputChecksums& inputs_;
  const InputChecksums& earlier_inputs_;
  const char* advice_;
  std::multimap<std::string, Pair> parameters_;
  std::set<std::string> names_;
};

[[noreturn]] void refuse_shorter(const Entry& stage, double elapsed) {
  stage.require("duration")
      .fail(fmt::format("the stage has already run for {:g}; {}", elapsed, kAdvice));
}

// The last stage's end may move to any time that the run has not reached.
void require_unreached_end(const Entry& entry, const Stage& stage, const StageSummary& before,
                           std::optional<double> elapsed) {
  const double reached = elapsed.value_or(before.duration);
  if (stage.duration < before.duration && stage.duration <= reached * (1 + kRoundingOfSteps))
    refuse_shorter(entry, reached);
}

// Compares the duration and dt by value, since they may be formulas of parameters that serve
// nothing else.
void compare_steps(const Entry& entry, const Stage& stage, const StageSummary& before,
                   bool is_last) {
  if (stage.is_stationary() && stage.stationary().max_iterations < before.steps) {
    entry.find("max_iterations")
        .value_or(entry)
        .fail(fmt::format("the solve has already taken {} iterations; {}", before.steps, kAdvice));
  }
  if (is_last && before.duration == 0) return;
  if (!is_last && stage.duration != before.duration)
    entry.require("duration")
        .fail(fmt::format("the run began with {}; {}", before.duration, kAdvice));
  if (std::fabs(stage.dt() - before.dt) <= kRoundingOfSteps * before.dt) return;
  const auto steps = [](double dt) {
    return dt > 0 ? fmt::format("steps of {}", dt) : "steps of the solver's choice";
  };
  entry.find("dt").value_or(entry).fail(
      fmt::format("dt and duration now give {}, but the run began with {}; {}", steps(stage.dt()),
                  steps(before.dt), kAdvice));
}

}  // namespace

void require_stage_to_last(const Deck& deck, std::size_t stage, double elapsed) {
  const Stage& own = deck.problem->stages[stage];
  const double rounding = kRoundingOfSteps * (std::fabs(own.start) + own.duration);
  if (!own.is_stationary() && own.duration < elapsed - rounding)
    refuse_shorter(deck.root->require("stage").items()[stage], elapsed);
}

void require_compatible_deck(const Deck& deck, const InputChecksums& inputs,
                             const EarlierRun& earlier_run) {
  const toml::table earlier = parse_document(earlier_run.deck, "the earlier deck", {});
  const Entry& now = *deck.root;
  const Entry before(earlier);
  Comparison comparison(now, inputs, earlier_run.inputs);
  comparison.compare_members(now, before,
                             {"title", "parameters", "stage", "output", "checkpoint", "checks"});
  comparison.note_parameters(now.section("parameters"), before.section("parameters"));
  if (const auto rates = now.find("equations");
      rates && !deck.problem->stages.front().observables.probes.empty()) {
    const std::string first = before.require("equations").members().front().name();
    if (rates->members().front().name() != first)
      rates->fail(fmt::format("the run began with {} as the first field, which probes read; {}",
                              first, kAdvice));
  }
  if (const Entry scan = now.section("ensemble").section("scan");
      !std::ranges::equal(scan.members(), before.section("ensemble").section("scan").members(), {},
                          &Entry::name, &Entry::name))
    scan.fail(fmt::format("the run began with these in another order; {}", kAdvice));

  const std::vector<Entry> stages = now.require("stage").items();
  const std::vector<Entry> earlier_stages = before.require("stage").items();
  if (std::min(stages.size(), earlier_stages.size()) < earlier_run.stages.size()) {
    now.require("stage").fail(fmt::format("the run has reached stage {}, which the deck lacks; {}",
                                          earlier_run.stages.size(), kAdvice));
  }
  for (std::size_t i = 0; i < earlier_run.stages.size(); ++i) {
    const Stage& stage = deck.problem->stages[i];
    const StageSummary& summary = earlier_run.stages[i];
    const bool is_last = i + 1 == earlier_run.stages.size();
    const bool is_blank = summary.kind.empty();
    const bool end_may_move = is_last && (!is_blank || earlier_run.elapsed);
    std::set<std::string> free{"set", "checks", "max_iterations", "snapshot_every",
                               "diagnostics_every"};
    if (!is_blank || end_may_move) free.insert("duration");
    if (!is_blank) free.insert("dt");
    comparison.compare_members(stages[i], earlier_stages[i], free);
    comparison.note_parameters(stages[i].section("set"), earlier_stages[i].section("set"));
    if (is_blank) {
      if (end_may_move) require_stage_to_last(deck, i, earlier_run.elapsed.value());
      continue;
    }
    if (is_last) require_unreached_end(stages[i], stage, summary, earlier_run.elapsed);
    compare_steps(stages[i], stage, summary, is_last);
  }
  comparison.compare_parameters();
}

void require_same_output(const Deck& deck, const std::string& earlier_deck, std::size_t stage) {
  const toml::table earlier = parse_document(earlier_deck, "the earlier deck", {});
  const Entry& now = *deck.root;
  const Entry before(earlier);
  const InputChecksums none;
  Comparison comparison(now, none, none,
                        "the members stopped at different times, so their output and this stage "
                        "must stay as they are until it has ended");
  comparison.compare_members(now.section("output"), before.section("output"), {"states", "format"});
  comparison.compare_members(now.require("stage").items().at(stage),
                             before.require("stage").items().at(stage),
                             {"set", "checks", "max_iterations", "apply", "boundary", "grid"});
  comparison.note_parameters(now.section("parameters"), before.section("parameters"));
  comparison.compare_parameters();
}

// The arrays of [initial] are told apart by their names, since the fields may change their order.
InputChecksums checksums_of_inputs(const Deck& deck, const Communicator& ranks) {
  InputChecksums checksums;
  for (const auto& [key, arrays] : deck.input_arrays) {
    Checksum sum = 0;
    for (const StoredArray& array : arrays) {
      const std::string name = arrays.size() > 1 ? array.dataset : "";
      sum += point_math::scramble(checksum_of(ranks, array) +
                                  checksum_of(std::as_bytes(std::span(name)), 0));
    }
    checksums[key] = fmt::format("{:016x}", sum);
  }
  for (const auto& [key, sum] : deck.input_checksums) checksums[key] = fmt::format("{:016x}", sum);
  return checksums;
}

}  // namespace quench::io
