// Parses the text of a formula into postfix terms, whose names are not yet looked up.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace quench::formula {

constexpr std::size_t kMaxFormulaBytes = 100'000;
constexpr int kMaxNesting = 200;

class FormulaError : public std::runtime_error {
 public:
  FormulaError(const std::string& cause, std::size_t position)
      : std::runtime_error(cause), position_(position) {}

  // The byte of the formula's text at which it goes wrong.
  [[nodiscard]] std::size_t position() const { return position_; }

 private:
  std::size_t position_;
};

struct Term {
  enum class Kind : std::uint8_t {
    kNumber,
    kName,
    kCall,         // a call of a function, or an operator by its symbol
    kComparisons,  // a chain such as 0 < x <= 1
  };

  Kind kind;
  std::size_t position = 0;
  double number = 0;
  std::string name{};
  int arguments = 0;
  std::vector<std::string> comparisons{};
};

// Terms in postfix order: each takes its arguments from the results before it.
using Syntax = std::vector<Term>;

Syntax parse(std::string_view text);

bool is_identifier(std::string_view text);

}  // namespace quench::formula
