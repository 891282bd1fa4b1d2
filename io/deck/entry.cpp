#include "io/deck/entry.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "io/deck/document.hpp"
#include "kernels/base/text.hpp"
#include "kernels/formula/parser.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {

Entry::Entry(const toml::node& node, std::shared_ptr<Defaults> defaults,
             const std::string& parent_key, std::string name)
    : node_(&node),
      defaults_(std::move(defaults)),
      name_(std::move(name)),
      key_(parent_key.empty() ? name_ : parent_key + "." + name_) {
  const toml::source_region& source = node.source();
  if (!source.path || source.path->empty()) {
    place_ = "--set";
  } else {
    place_ = key_.empty() ? *source.path : fmt::format("{}:{}:", *source.path, source.begin.line);
  }
}

std::string Entry::origin() const { return key_.empty() ? place_ : place_ + " " + key_; }

void Entry::fail(const std::string& cause) const { throw InputError(origin() + ": " + cause); }

bool Entry::boolean() const {
  if (!node_->is_boolean()) fail("expected true or false, without quotes");
  return node_->as_boolean()->get();
}

std::string Entry::text() const {
  if (!node_->is_string()) fail("expected text in quotes");
  return node_->as_string()->get();
}

std::size_t Entry::choice(const std::vector<std::string>& words) const {
  const std::string typed = node_->value_or(std::string());
  const auto found = std::ranges::find(words, formula::lower_case(typed));
  if (found != words.end()) return found - words.begin();
  fail(fmt::format("expected \"{}\"{}", fmt::join(words, "\" or \""),
                   typed.empty() ? "" : ", not \"" + typed + "\""));
}

std::vector<Entry> Entry::items() const {
  const toml::array* list = node_->as_array();
  if (list == nullptr) return {*this};
  std::vector<Entry> all;
  for (const toml::node& item : *list)
    all.push_back({item, defaults_, key_, std::to_string(all.size() + 1)});
  return all;
}

const toml::table& Entry::table() const {
  if (!node_->is_table())
    fail(node_->is_array_of_tables() ? "expected one table, in single brackets"
                                     : "expected a table");
  return *node_->as_table();
}

std::vector<Entry> Entry::members() const {
  std::vector<Entry> all;
  for (const toml::key* name : keys_as_written(table()))
    all.push_back({*table().get(*name), defaults_, key_, std::string(name->str())});
  return all;
}

std::optional<Entry> Entry::find(const std::string& name) const {
  const toml::node* value = table().get(name);
  if (value == nullptr) return std::nullopt;
  return Entry(*value, defaults_, key_, name);
}

Entry Entry::require(const std::string& name) const {
  std::optional<Entry> member = find(name);
  if (!member) fail(fmt::format("'{}' is missing", name));
  return *std::move(member);
}

void Entry::allow_only(const std::vector<std::string>& names) const {
  for (const Entry& member : members()) {
    if (std::ranges::find(names, member.name_) != names.end()) continue;
    const std::string advice = formula::did_you_mean(member.name_, names);
    member.fail("unknown key" + (advice.empty()
                                     ? fmt::format("; the keys here are {}", fmt::join(names, ", "))
                                     : advice));
  }
}

Entry Entry::section(const std::string& name) const {
  static const toml::table empty;
  return find(name).value_or(absent_member(empty, name));
}

Entry Entry::absent_member(const toml::node& placeholder, const std::string& name) const {
  Entry absent(placeholder, defaults_, key_, name);
  absent.place_ = key_.empty() ? place_ + ":" : place_;
  return absent;
}

Entry Entry::with_default(const std::string& name, toml::table holder) const {
  std::list<toml::table>& known = (*defaults_)[key_.empty() ? name : key_ + "." + name];
  // Only the last default is compared, since it may differ in each of thousands of stages.
  if (known.empty() || known.back() != holder) known.push_back(std::move(holder));
  return absent_member(*known.back().get("value"), name);
}

std::optional<Entry> Entry::default_of(const std::string& key) const {
  const auto known = defaults_->find(key);
  if (known == defaults_->end() || known->second.size() != 1) return std::nullopt;
  return Entry(*known->second.front().get("value"), defaults_, "", key);
}

bool Entry::takes_keyword(const std::string& key) const {
  return defaults_->contains(key) && defaults_->at(key).front()["value"].is_string();
}

void Entry::require_identifier() const {
  constexpr std::size_t kLongestName = 128;  // some names become file names
  if (name_.size() > kLongestName)
    fail(fmt::format("a name may have at most {} characters", kLongestName));
  if (!formula::is_identifier(name_)) {
    fail(
        "a name is made of the letters a to z and A to Z, digits and '_', and does not start with "
        "a digit");
  }
}

}  // namespace quench::io
