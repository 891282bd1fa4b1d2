// A value in a deck together with its location, so that every error names the file, line and key.
// Entries also record each default that a reader asks for, so that --resume needs no list of its
// own.
#pragma once

#include <toml++/toml.h>

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace quench::io {

class Entry {
 public:
  explicit Entry(const toml::table& document)
      : Entry(document, std::make_shared<Defaults>(), "", "") {}

  [[nodiscard]] const toml::node& node() const { return *node_; }
  [[nodiscard]] const std::string& name() const { return name_; }  // the last part of the key
  [[nodiscard]] const std::string& key() const { return key_; }    // "stage.2.dt"
  [[nodiscard]] std::string origin() const;                        // "deck.toml:12: stage.2.dt"

  // Throws an InputError that begins with origin().
  [[noreturn]] void fail(const std::string& cause) const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::string text() const;
  // The position among `words` of this entry's word, in any letter case.
  [[nodiscard]] std::size_t choice(const std::vector<std::string>& words) const;

  // A list's items. A single value counts as a list of one.
  [[nodiscard]] std::vector<Entry> items() const;

  // A table's members, in the order in which they were written. This method and those below fail
  // unless the entry is a table.
  [[nodiscard]] std::vector<Entry> members() const;
  [[nodiscard]] std::optional<Entry> find(const std::string& name) const;
  [[nodiscard]] Entry require(const std::string& name) const;
  // The member of that name, or else an entry with the default value. The default is recorded
  // either way.
  template <class Value>
  [[nodiscard]] Entry get(const std::string& name, const Value& default_value) const {
    const Entry default_entry = with_default(name, toml::table{{"value", default_value}});
    return find(name).value_or(default_entry);
  }
  // Records the default of a member whose absence the reader handles itself.
  template <class Value>
  void note_default(const std::string& name, const Value& value) const {
    static_cast<void>(get(name, value));
  }
  // The default that the readers of this deck have recorded for a key such as "gpe.mass". There is
  // none if they recorded none, or several.
  [[nodiscard]] std::optional<Entry> default_of(const std::string& key) const;
  // Whether the default of such a key is a word, as those of "precision" and "stage.2.method" are.
  // Such words may have any letter case.
  [[nodiscard]] bool takes_keyword(const std::string& key) const;
  // Fails on any member whose name is not listed, and suggests the closest name.
  void allow_only(const std::vector<std::string>& names) const;
  // The table of that name, or an empty one in its place.
  [[nodiscard]] Entry section(const std::string& name) const;

  // Fails unless the entry's name could stand in a formula.
  void require_identifier() const;

 private:
  // The recorded defaults, by key. Each table holds one default, as its member "value".
  using Defaults = std::map<std::string, std::list<toml::table>>;

  Entry(const toml::node& node, std::shared_ptr<Defaults> defaults, const std::string& parent_key,
        std::string name);
  [[nodiscard]] Entry absent_member(const toml::node& placeholder, const std::string& name) const;
  [[nodiscard]] Entry with_default(const std::string& name, toml::table holder) const;
  [[nodiscard]] const toml::table& table() const;

  const toml::node* node_;
  std::shared_ptr<Defaults> defaults_;  // shared by all entries of a deck
  std::string name_;
  std::string key_;
  std::string place_;  // "deck.toml:12:", or "--set"
};

}  // namespace quench::io
