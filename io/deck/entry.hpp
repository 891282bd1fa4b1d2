// A value in a deck that knows where it stands, so that every complaint names file, line and key.
#pragma once

#include <toml++/toml.h>

#include <optional>
#include <string>
#include <vector>

namespace quench::io {

class Entry {
 public:
  explicit Entry(const toml::table& document) : Entry(document, "", "") {}

  [[nodiscard]] const toml::node& node() const { return *node_; }
  [[nodiscard]] const std::string& name() const { return name_; }  // the last part of the key
  [[nodiscard]] const std::string& key() const { return key_; }    // "stage.2.dt"
  [[nodiscard]] std::string origin() const;                        // "deck.toml:12: stage.2.dt"

  // Throws an InputError.
  [[noreturn]] void fail(const std::string& cause) const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::string text() const;
  // The position among `words` of this entry's word, in any letter case.
  [[nodiscard]] std::size_t choice(const std::vector<std::string>& words) const;
  void require_word(const std::string& word) const { static_cast<void>(choice({word})); }

  // A list's items. A single value counts as a list of one.
  [[nodiscard]] std::vector<Entry> items() const;

  // The rest need a table. Members come in the order in which they were written.
  [[nodiscard]] std::vector<Entry> members() const;
  [[nodiscard]] std::optional<Entry> find(const std::string& name) const;
  [[nodiscard]] Entry require(const std::string& name) const;
  void allow_only(const std::vector<std::string>& names) const;
  // The table of that name, or an empty one in its place.
  [[nodiscard]] Entry section(const std::string& name) const;

  // Fails unless the entry's name could stand in a formula.
  void require_identifier() const;

 private:
  Entry(const toml::node& node, const std::string& parent_key, std::string name);
  [[nodiscard]] const toml::table& table() const;

  const toml::node* node_;
  std::string name_;
  std::string key_;
  std::string place_;  // "deck.toml:12:", or "--set"
};

}  // namespace quench::io
