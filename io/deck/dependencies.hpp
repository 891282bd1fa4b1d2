// Follows the names in a deck's formulas through its parameters, to find what an entry depends on.
// It goes by the text alone, so 0*noise() counts as noise.
#pragma once

#include <map>
#include <set>
#include <string>

#include "io/deck/entry.hpp"

namespace quench::io {

class Dependencies {
 public:
  // The `scanned` parameters lose their definitions, until a stage sets them.
  explicit Dependencies(const Entry& parameters, std::set<std::string> scanned = {});

  // Gives parameters the definitions in a stage's `set`.
  void redefine(const Entry& set);

  struct Found {
    std::set<std::string> scanned;
    std::set<std::string> functions;  // but not the deck's own tables

    [[nodiscard]] bool has_noise() const;
  };
  // What the formulas in an entry use, however deep they lie in its tables and lists.
  [[nodiscard]] Found of(const Entry& entry) const;

 private:
  std::map<std::string, const toml::node*> definitions_;
  std::set<std::string> scanned_;
};

}  // namespace quench::io
