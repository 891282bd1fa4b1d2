#include "io/deck/equations_faces.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/base/text.hpp"

namespace quench::io {
namespace {

using equations::WallRequest;

WallRequest read_wall_request(const Entry& entry, const Scope& scope) {
  // In the order of WallRequest::Kind.
  const std::vector<std::string> words{"insulated", "open", "closed"};
  if (entry.node().is_string() && std::ranges::count(words, formula::lower_case(entry.text())) > 0)
    return {static_cast<WallRequest::Kind>(entry.choice(words)), entry.origin()};
  if (!entry.node().is_table() || entry.members().empty()) {
    entry.fail(R"(expected { value = ... }, { gradient = ... }, { flux = ... }, "closed", "open" )"
               R"(or "insulated")");
  }
  entry.allow_only({"value", "gradient", "flux"});
  if (entry.members().size() > 2)
    entry.fail("a face takes one condition, or two for a rate of fourth order; leave one out");
  WallRequest request{WallRequest::Kind::kFormulas, entry.origin()};
  const auto value = entry.find("value");
  if (value) request.value = scope.formula(*value, {.fields = false});
  if (const auto gradient = entry.find("gradient"))
    request.gradient = scope.formula(*gradient, {.fields = !value});
  if (const auto flux = entry.find("flux")) request.flux = scope.formula(*flux);
  return request;
}

}  // namespace

std::vector<WallRequest> read_wall_requests(const Entry& face,
                                            const std::vector<std::string>& names,
                                            const Scope& scope) {
  const bool is_table = face.node().is_table();
  std::vector requests(names.size(), is_table ? WallRequest{.origin = face.origin()}
                                              : read_wall_request(face, scope));
  if (!is_table) return requests;
  for (const std::string& name : names) face.note_default(name, "insulated");
  for (const Entry& entry : face.members()) {
    const auto field = std::ranges::find(names, entry.name());
    if (field == names.end()) {
      entry.fail(fmt::format("'{}' is not a field{}; a face is given as {{ {} = {{ value = 1 }} }}",
                             entry.name(), formula::did_you_mean(entry.name(), names),
                             names.front()));
    }
    requests[field - names.begin()] = read_wall_request(entry, scope);
  }
  return requests;
}

}  // namespace quench::io
