// Generates the text of random formulas, for property tests.
#pragma once

#include <fmt/format.h>

#include <random>
#include <string>
#include <vector>

namespace quench::test {

// Returns a formula that is smooth, and finite wherever its leaves are. `forms` adds patterns to
// the usual ones; each has an operand {0}, and may have a {1}. NOLINTNEXTLINE(misc-no-recursion)
inline std::string random_formula(std::mt19937& engine, int depth,
                                  const std::vector<std::string>& leaves,
                                  std::vector<std::string> forms = {}) {
  if (depth == 0) return leaves[engine() % leaves.size()];
  const std::string first = random_formula(engine, depth - 1, leaves, forms);
  const std::string second =
      random_formula(engine, static_cast<int>(engine() % depth), leaves, forms);
  forms.insert(forms.end(), {"({0} + {1})", "({0} - 0.7*{1})", "({0} * {1})", "sin({0})",
                             "tanh({0})", "({0} / (2 + cos({1})))", "sqrt(1 + {0}^2)",
                             "atan({0} + {1})", "exp(-{0}^2)", "(1.5 + sin({0}))^cos({1})"});
  return "(" + fmt::format(fmt::runtime(forms[engine() % forms.size()]), first, second) + ")";
}

}  // namespace quench::test
