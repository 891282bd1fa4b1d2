#include "solvers/stage/checks.hpp"

#include <fmt/format.h>

namespace quench {

std::string Checks::message(const std::string& origin, const Finding& finding) const {
  return fmt::format("{0}: {1}. (checks.{2} allows {3:g}; checks.{2} = false turns the check off)",
                     origin, finding.diagnosis, name_of(finding.check),
                     (*this)[finding.check].value_or(0));
}

}  // namespace quench
