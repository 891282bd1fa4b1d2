#include "io/deck/document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "io/deck/dotted_keys.hpp"
#include "kernels/base/text.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

std::string trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return "";
  return std::string(text.substr(first, text.find_last_not_of(" \t") - first + 1));
}

std::size_t byte_at(std::string_view text, const toml::source_position& place) {
  std::size_t position = 0;
  for (unsigned line = 1; line < place.line && position < text.size(); ++line) {
    position = std::min(text.find('\n', position), text.size() - 1) + 1;
  }
  for (unsigned column = 1; column < place.column && position < text.size(); ++column) {
    ++position;
    while (position < text.size() && !starts_character(text[position])) ++position;
  }
  return position;
}

// Advice on the common mistakes that make a deck invalid TOML, or "" if none applies.
std::string advice_for(std::string_view text, std::size_t position) {
  const std::string_view rest = text.substr(position);
  if (text.find('\n') == std::string_view::npos && text.find('\r') != std::string_view::npos) {
    return "the lines end in CR alone; save the deck with LF or CRLF";
  }
  if (rest.starts_with("\u00A0")) return "this is a no-break space; type an ordinary one";
  if (rest.starts_with("\u2212")) return "this is a Unicode minus sign; type '-'";
  if (rest.starts_with("\u201C")) return "these are curly quotes; type straight ones";
  if (rest.size() > 1 && rest[0] == ',' && std::isdigit(rest[1]) != 0)
    return "the decimal mark is '.'";
  const std::size_t line = position == 0 ? 0 : text.rfind('\n', position - 1) + 1;
  if (text.substr(line, position - line).find('=') == std::string_view::npos) return "";
  return "a formula or a word needs quotes, and a number a digit on each side of its '.'";
}

// One argument of --set, in the form KEY=VALUE.
class Override {
 public:
  explicit Override(const std::string& argument) {
    const std::size_t equals = argument.find('=');
    if (equals == std::string::npos)
      throw InputError(fmt::format("--set {}: expected KEY=VALUE", argument));
    key_ = trimmed(argument.substr(0, equals));
    value_ = trimmed(argument.substr(equals + 1));
    path_ = formula::split(key_, '.');
    if (std::ranges::any_of(path_, &std::string::empty))
      fail("expected a key such as gpe.g before '='");
    if (find_deep_key(argument) || path_.size() > kMaxKeyParts)
      fail(fmt::format("a key may have at most {} parts", kMaxKeyParts));
  }

  void apply(toml::table& document) const {
    toml::node* parent = &document;
    if (path_.front() == "parameters") require_declared(document);
    for (const std::string& part : std::span(path_).first(path_.size() - 1)) {
      if (toml::table* table = parent->as_table()) {
        parent = &table->emplace<toml::table>(part).first->second;
      } else {
        parent = parent->as_array()->get(position_in(*parent->as_array(), part));
      }
      if (parent->is_value())
        fail(fmt::format("'{}' is a single value, with nothing inside it", part));
    }
    toml::table holder = parsed_value();
    toml::node& value = *holder.get("value");
    if (toml::array* list = parent->as_array()) {
      list->replace(list->cbegin() + static_cast<std::ptrdiff_t>(position_in(*list, path_.back())),
                    std::move(value));
    } else {
      parent->as_table()->insert_or_assign(path_.back(), std::move(value));
    }
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError(fmt::format("--set {}: {}", key_, cause));
  }

  void require_declared(const toml::table& document) const {
    if (path_.size() == 1) fail("set parameters one at a time, as parameters.NAME=VALUE");
    std::vector<std::string> declared;
    if (const toml::table* parameters = document["parameters"].as_table()) {
      for (const auto& [name, value] : *parameters) declared.emplace_back(name.str());
    }
    if (std::ranges::find(declared, path_[1]) != declared.end()) return;
    fail(fmt::format("the deck declares no parameter '{}'{}", path_[1],
                     formula::did_you_mean(path_[1], declared)));
  }

  [[nodiscard]] std::size_t position_in(const toml::array& list, const std::string& part) const {
    std::size_t number = 0;
    const char* const end = part.data() + part.size();
    if (std::from_chars(part.data(), end, number).ptr != end || number < 1 ||
        number > list.size()) {
      fail(fmt::format("expected a number from 1 to {} in place of '{}'", list.size(), part));
    }
    return number - 1;
  }

  // A table whose one key, "value", holds the override's value: as TOML if it parses, or else as a
  // string.
  [[nodiscard]] toml::table parsed_value() const {
    try {
      if (toml::table table = toml::parse("value = " + value_); table.size() == 1) return table;
    } catch (const toml::parse_error&) {  // NOLINT(bugprone-empty-catch): so it is a string
    }
    return toml::table{{"value", value_}};
  }

  std::string key_;
  std::string value_;
  std::vector<std::string> path_;
};

}  // namespace

toml::table parse_document(const std::string& text, const std::filesystem::path& path,
                           std::span<const std::string> overrides) {
  if (const std::optional<std::size_t> deep = find_deep_key(text)) {
    throw InputError(fmt::format("{}:{}: a key may have at most {} parts", path.string(),
                                 std::ranges::count(text.substr(0, *deep), '\n') + 1,
                                 kMaxKeyParts));
  }
  toml::table document;
  try {
    document = toml::parse(text, path.string());
  } catch (const toml::parse_error& error) {
    if (error.description().find("utf-8") != std::string_view::npos) {
      throw InputError(fmt::format("{}:{}: this is another encoding; save the deck as UTF-8",
                                   path.string(), error.source().begin.line));
    }
    const std::size_t position = byte_at(text, error.source().begin);
    const std::string advice = advice_for(text, position);
    throw InputError(fmt::format(
        "{}:{}: this is not valid TOML: {}{}\n{}", path.string(), error.source().begin.line,
        error.description(), advice.empty() ? "" : " (" + advice + ")", point_at(text, position)));
  }
  for (const std::string& argument : overrides) Override(argument).apply(document);
  return document;
}

std::vector<const toml::key*> keys_as_written(const toml::table& table) {
  std::vector<const toml::key*> keys;
  for (const auto& [key, value] : table) keys.push_back(&key);
  std::ranges::stable_sort(keys, {}, [](const toml::key* key) {
    const toml::source_region& place = key->source();
    return std::tuple(place.path == nullptr, place.begin.line, place.begin.column);
  });
  return keys;
}

// The fields of [equations] keep their order, since probes take the first. So do the scanned
// parameters, whose order numbers the members.
std::string print_document(const toml::table& document) {
  std::ostringstream text;
  const auto print = [&](const toml::table& table) {
    text << toml::toml_formatter(table, toml::format_flags::allow_unicode_strings) << '\n';
  };
  toml::table others = document;
  others.erase("equations");
  if (toml::table* const ensemble = others["ensemble"].as_table()) {
    ensemble->erase("scan");
    ensemble->is_inline(false);
  }
  print(others);
  for (const char* name : {"equations", "ensemble.scan"}) {
    const toml::table* const ordered = document.at_path(name).as_table();
    if (ordered == nullptr) continue;
    text << "\n[" << name << "]\n";
    for (const toml::key* key : keys_as_written(*ordered)) {
      toml::table one;
      toml::node& value = one.insert(*key, *ordered->get(*key)).first->second;
      if (value.is_table()) value.as_table()->is_inline(true);
      print(one);
    }
  }
  return text.str();
}

std::string point_at(std::string_view text, std::size_t position) {
  constexpr std::size_t kContext = 60;
  std::size_t begin = position == 0 ? 0 : text.rfind('\n', position - 1) + 1;
  std::size_t end =
      std::min({text.find_first_of("\r\n", position), text.size(), position + kContext});
  begin = std::max(begin, position - std::min(position, kContext));
  while (begin < position && !starts_character(text[begin])) ++begin;
  while (end < text.size() && !starts_character(text[end])) ++end;
  std::string line(text.substr(begin, end - begin));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  const auto column = std::ranges::count_if(text.substr(begin, position - begin), starts_character);
  return fmt::format("    {}\n    {}^", line, std::string(column, ' '));
}

}  // namespace quench::io
