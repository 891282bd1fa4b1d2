#include "io/deck/dependencies.hpp"

#include <algorithm>
#include <array>

#include "kernels/formula/parser.hpp"

namespace quench::io {
namespace {

formula::Syntax terms_if_formula(std::string_view text) {
  try {
    return formula::parse(text);
  } catch (const formula::FormulaError&) {
    return {};  // The entry's own reader says so, if it wants a formula.
  }
}

// The entries within a table or a list that may hold formulas which it uses. A stage's `set` only
// defines parameters.
std::vector<const toml::node*> formulas_within(const toml::node& node) {
  std::vector<const toml::node*> inner;
  if (const toml::array* const list = node.as_array()) {
    for (const toml::node& item : *list) inner.push_back(&item);
  } else if (const toml::table* const table = node.as_table()) {
    for (const auto& [key, value] : *table) {
      if (key != "set" || !value.is_table()) inner.push_back(&value);
    }
  }
  return inner;
}

}  // namespace

Dependencies::Dependencies(const Entry& parameters, std::set<std::string> scanned) {
  redefine(parameters);
  scanned_ = std::move(scanned);
}

void Dependencies::redefine(const Entry& set) {
  for (const Entry& parameter : set.members()) {
    definitions_[parameter.name()] = &parameter.node();
    scanned_.erase(parameter.name());
  }
}

bool Dependencies::Found::has_noise() const {
  return std::ranges::any_of(std::array{"noise", "uniform", "white_noise", "vacuum_noise"},
                             [&](const char* name) { return functions.contains(name); });
}

Dependencies::Found Dependencies::of(const Entry& entry) const {
  Found found;
  std::set<std::string> followed;
  for (std::vector pending{&entry.node()}; !pending.empty();) {
    const toml::node& node = *pending.back();
    pending.pop_back();
    std::ranges::copy(formulas_within(node), std::back_inserter(pending));
    if (!node.is_string()) continue;
    for (const formula::Term& term : terms_if_formula(node.as_string()->get())) {
      const bool is_call = term.kind == formula::Term::Kind::kCall;
      const auto definition = definitions_.find(term.name);
      if (definition == definitions_.end() || (is_call && !definition->second->is_table())) {
        if (is_call) found.functions.insert(term.name);
      } else if (scanned_.contains(term.name)) {
        found.scanned.insert(term.name);
      } else if (followed.insert(term.name).second) {
        pending.push_back(definition->second);
      }
    }
  }
  return found;
}

}  // namespace quench::io
