// Reads [checks], and the checks of a stage.
#include "io/deck/sections.hpp"

namespace quench::io {

Checks read_checks(const Entry& owner, const Scope& scope, Checks checks) {
  const std::optional<Entry> table = owner.find("checks");
  if (!table) return checks;
  if (table->node().is_boolean()) return table->boolean() ? Checks{} : Checks{.thresholds = {}};
  if (!table->node().is_table()) table->fail("expected false, or a table such as { edge = false }");
  table->allow_only({kCheckNames.begin(), kCheckNames.end()});
  for (std::size_t i = 0; i < kCheckNames.size(); ++i) {
    const std::optional<Entry> entry = table->find(kCheckNames[i]);
    if (!entry) continue;
    if (entry->node().is_boolean()) {
      checks.thresholds[i] = entry->boolean() ? Checks{}.thresholds[i] : std::nullopt;
    } else {
      checks.thresholds[i] = scope.positive(*entry);
    }
  }
  return checks;
}

}  // namespace quench::io
