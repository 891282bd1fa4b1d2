#include "kernels/formula/parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <initializer_list>
#include <utility>

namespace quench::formula {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool continues_name(char c) { return starts_name(c) || is_digit(c); }

struct Token {
  enum class Kind : std::uint8_t { kNumber, kName, kSymbol, kEnd };
  Kind kind = Kind::kEnd;
  std::string_view text;
  std::size_t position = 0;
  double number = 0;
};

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token next() {
    const std::size_t start = text_.find_first_not_of(" \t\r\n", position_);
    if (start == std::string_view::npos) return {Token::Kind::kEnd, "", position_};
    position_ = start;
    const std::string_view rest = text_.substr(start);
    if (starts_name(rest[0])) {
      const std::size_t length = std::ranges::find_if_not(rest, continues_name) - rest.begin();
      const std::string_view word = rest.substr(0, length);
      const bool is_operator = word == "and" || word == "or" || word == "not";
      return take(is_operator ? Token::Kind::kSymbol : Token::Kind::kName, length);
    }
    if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
      return number(rest);
    }
    for (const std::string_view symbol :
         {"**", "<=", ">=", "==", "!=", "+", "-", "*", "/", "^", "<", ">", "(", ")", ","}) {
      if (rest.starts_with(symbol)) return take(Token::Kind::kSymbol, symbol.size());
    }
    throw FormulaError(describe_stray(rest), start);
  }

 private:
  Token take(Token::Kind kind, std::size_t length) {
    const Token token{kind, text_.substr(position_, length), position_};
    position_ += length;
    return token;
  }

  Token number(std::string_view rest) {
    double value = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (error != std::errc{}) throw FormulaError("this number is out of range", position_);
    Token token = take(Token::Kind::kNumber, end - rest.data());
    token.number = value;
    return token;
  }

  static std::string describe_stray(std::string_view rest) {
    struct Advice {
      std::string_view typed, cause;
    };
    static constexpr std::array kAdvice{
        Advice{"\u2212", "this is a Unicode minus sign; type '-'"},
        Advice{"\u2013", "this is a dash; type '-'"},
        Advice{"\u00D7", "this is a multiplication sign; type '*'"},
        Advice{"\u00B7", "this is a middle dot; type '*'"},
        Advice{"\u00B2", "this is a superscript; type '^2'"},
        Advice{"\u03C0", "this is a Greek letter; type 'pi'"},
        Advice{"\u00A0", "this is a no-break space; type a plain one"},
        Advice{"=", "'=' is not an operator; '==' compares"},
        Advice{"&", "'&' is not an operator; use 'and'"},
        Advice{"|", "'|' is not an operator; use abs(...) or 'or'"},
        Advice{"%", "'%' is not an operator; use mod(a, b)"},
    };
    for (const auto& [typed, cause] : kAdvice) {
      if (rest.starts_with(typed)) return std::string(cause);
    }
    if (rest[0] < ' ' || rest[0] > '~') return "formulas are written in plain ASCII";
    return fmt::format("'{}' has no meaning in a formula", rest[0]);
  }

  std::string_view text_;
  std::size_t position_ = 0;
};

// Recursive descent, loosest binding first: or, and, not, comparisons, sums, products, signs,
// powers.
class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text), token_(lexer_.next()) {}

  Syntax parse_all() {
    if (token_.kind == Token::Kind::kEnd) throw FormulaError("the formula is empty", 0);
    disjunction();
    if (token_.kind != Token::Kind::kEnd) reject_leftover();
    return std::move(terms_);
  }

 private:
  using Symbols = std::initializer_list<std::string_view>;
  using Level = void (Parser::*)();

  Token advance() { return std::exchange(token_, lexer_.next()); }

  [[nodiscard]] bool at(Symbols symbols) const {
    return token_.kind == Token::Kind::kSymbol &&
           std::ranges::find(symbols, token_.text) != symbols.end();
  }

  void emit_call(std::string_view name, std::size_t position, int arguments) {
    terms_.push_back({Term::Kind::kCall, position, 0, std::string(name), arguments});
  }

  void nested(Level level) {
    if (++depth_ > kMaxNesting) {
      throw FormulaError(fmt::format("the formula nests more than {} deep", kMaxNesting),
                         token_.position);
    }
    (this->*level)();
    --depth_;
  }

  void left_to_right(Symbols symbols, Level operand) {
    (this->*operand)();
    while (at(symbols)) {
      const Token symbol = advance();
      (this->*operand)();
      emit_call(symbol.text, symbol.position, 2);
    }
  }

  void disjunction() { left_to_right({"or"}, &Parser::conjunction); }
  void conjunction() { left_to_right({"and"}, &Parser::negation); }
  void sum() { left_to_right({"+", "-"}, &Parser::product); }
  void product() { left_to_right({"*", "/"}, &Parser::signed_power); }

  void negation() {
    if (!at({"not"})) {
      comparisons();
      return;
    }
    const Token symbol = advance();
    nested(&Parser::negation);
    emit_call("not", symbol.position, 1);
  }

  void comparisons() {
    sum();
    Term chain{Term::Kind::kComparisons, token_.position};
    while (at({"<", "<=", ">", ">=", "==", "!="})) {
      chain.comparisons.emplace_back(advance().text);
      sum();
    }
    chain.arguments = static_cast<int>(chain.comparisons.size()) + 1;
    if (chain.arguments > 1) terms_.push_back(std::move(chain));
  }

  void signed_power() {
    if (at({"+", "-"})) {
      const Token sign = advance();
      nested(&Parser::signed_power);
      if (sign.text == "-") emit_call("-", sign.position, 1);
      return;
    }
    primary();
    if (at({"^", "**"})) {
      const Token symbol = advance();
      nested(&Parser::signed_power);
      emit_call("^", symbol.position, 2);
    }
  }

  void primary() {
    if (token_.kind == Token::Kind::kNumber) {
      const Token number = advance();
      terms_.push_back({Term::Kind::kNumber, number.position, number.number});
    } else if (token_.kind == Token::Kind::kName) {
      name_or_call();
    } else if (at({"("})) {
      const Token opening = advance();
      nested(&Parser::disjunction);
      close(opening);
    } else if (token_.kind == Token::Kind::kEnd) {
      throw FormulaError("the formula ends where a value should follow", token_.position);
    } else {
      throw FormulaError(fmt::format("a value should stand before '{}'", token_.text),
                         token_.position);
    }
  }

  void name_or_call() {
    const Token name = advance();
    if (!at({"("})) {
      terms_.push_back({Term::Kind::kName, name.position, 0, std::string(name.text)});
      return;
    }
    const Token opening = advance();
    int arguments = 0;
    while (arguments == 0 ? !at({")"}) : at({","})) {
      if (arguments++ > 0) advance();
      nested(&Parser::disjunction);
    }
    close(opening);
    emit_call(name.text, name.position, arguments);
  }

  void close(const Token& opening) {
    if (token_.kind == Token::Kind::kEnd) {
      throw FormulaError("this bracket is never closed", opening.position);
    }
    if (!at({")"})) reject_leftover();
    advance();
  }

  [[noreturn]] void reject_leftover() const {
    if (at({")"})) throw FormulaError("this bracket was never opened", token_.position);
    if (at({","})) {
      throw FormulaError("a comma only separates a function's arguments; the decimal mark is '.'",
                         token_.position);
    }
    throw FormulaError(
        fmt::format("an operator is missing before '{}'; a product needs '*'", token_.text),
        token_.position);
  }

  Lexer lexer_;
  Token token_;
  Syntax terms_;
  int depth_ = 0;
};

}  // namespace

Syntax parse(std::string_view text) {
  if (text.size() > kMaxFormulaBytes) {
    throw FormulaError(fmt::format("the formula is longer than {} bytes", kMaxFormulaBytes), 0);
  }
  return Parser(text).parse_all();
}

bool is_identifier(std::string_view text) {
  return !text.empty() && starts_name(text[0]) && std::ranges::all_of(text, continues_name);
}

}  // namespace quench::formula
