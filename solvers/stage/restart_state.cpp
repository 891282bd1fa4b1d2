#include "solvers/stage/restart_state.hpp"

#include <fmt/format.h>

#include "solvers/base/errors.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench {
namespace {

std::string transposed_mark(const std::string& field) { return field + "_is_turned"; }

}  // namespace

RestartState& RestartState::made_optional() {
  for (const auto& [name, number] : numbers) optional.insert(name);
  return *this;
}

RestartState& RestartState::add(RestartState more) {
  optional.merge(more.optional);
  fields.merge(more.fields);
  numbers.merge(more.numbers);
  if (!more.fields.empty() || !more.numbers.empty()) throw std::logic_error("a name is used twice");
  return *this;
}

Numbers RestartState::values() const {
  Numbers all;
  for (const auto& [name, number] : numbers) {
    all[name] = std::visit([](const auto* value) { return static_cast<double>(*value); }, number);
  }
  for (const auto& [name, field] : fields) {
    if (field->layout() == Layout::kTransposed) all[transposed_mark(name)] = 1;
  }
  return all;
}

double SavedState::number(const std::string& name) const {
  const auto found = numbers.find(name);
  if (found == numbers.end()) throw InputError(fmt::format("{} lacks '{}'", origin, name));
  return found->second;
}

void restore(Domain& domain, const SavedState& saved, const RestartState& state) {
  for (const auto& [name, number] : state.numbers) {
    if (state.optional.contains(name) && !saved.numbers.contains(name)) continue;
    const double value = saved.number(name);
    std::visit([&]<class Type>(Type* place) { *place = static_cast<Type>(value); }, number);
  }
  for (const auto& [name, field] : state.fields) {
    ArrayFile file;
    domain.ranks().run_or_fail_together([&] { file = saved.array(name); });
    read_field(domain, file, *field);
    if (saved.numbers.contains(transposed_mark(name)) && domain.split().transposes()) {
      domain.ensure_layout(*field, Layout::kTransposed);
    }
  }
}

}  // namespace quench
