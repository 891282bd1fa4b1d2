// The names that a deck's formulas can use, and the reading of entries as formulas and numbers.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "io/deck/entry.hpp"
#include "kernels/formula/parser.hpp"
#include "solvers/description.hpp"

namespace quench::io {

// What a formula may depend on.
struct Allowed {
  bool position = true;
  bool time = true;
  bool fields = true;
  bool complex = true;
};

class Scope {
 public:
  Scope(const Entry& parameters, std::map<std::string, formula::Value> fields, int dimensions,
        std::uint64_t seed);

  // Gives declared parameters the new values in a stage's `set`.
  void redefine(const Entry& set);

  [[nodiscard]] Formula formula(const Entry& entry, const Allowed& allowed = {}) const;
  [[nodiscard]] double number(const Entry& entry) const;
  [[nodiscard]] double positive(const Entry& entry) const;
  [[nodiscard]] Index whole(const Entry& entry, Index least, Index most) const;

  // The field or parameter that the entry's text names.
  [[nodiscard]] NamedFormula named(const Entry& entry) const;
  [[nodiscard]] const std::map<std::string, formula::Value>& fields() const { return fields_; }

 private:
  struct Definition {
    Entry entry;
    formula::Syntax syntax;
  };

  static Definition parse(const Entry& entry);
  void bind_parameters();
  [[nodiscard]] formula::Value bind(const Definition& definition) const;
  [[nodiscard]] formula::Value look_up(const formula::Term& name) const;

  std::map<std::string, formula::Value> fields_;
  std::map<std::string, formula::Value> reserved_;
  int dimensions_;
  std::uint64_t seed_;
  std::map<std::string, Definition> definitions_;
  std::map<std::string, formula::Value> values_;
};

}  // namespace quench::io
