#include "solvers/memory.hpp"

#include <fmt/format.h>

#include "solvers/errors.hpp"
#include "solvers/field_transfer.hpp"

namespace quench {
namespace {

std::string turned_mark(const std::string& field) { return field + "_is_turned"; }

}  // namespace

Memory& Memory::add(Memory more) {
  fields.merge(more.fields);
  numbers.merge(more.numbers);
  if (!more.fields.empty() || !more.numbers.empty()) throw std::logic_error("a name is used twice");
  return *this;
}

Numbers Memory::values() const {
  Numbers all;
  for (const auto& [name, number] : numbers) {
    all[name] = std::visit([](const auto* value) { return static_cast<double>(*value); }, number);
  }
  for (const auto& [name, field] : fields) {
    if (field->layout == Layout::kTurned) all[turned_mark(name)] = 1;
  }
  return all;
}

double Saved::number(const std::string& name) const {
  const auto found = numbers.find(name);
  if (found == numbers.end()) throw InputError(fmt::format("{} lacks '{}'", origin, name));
  return found->second;
}

void recall(Domain& domain, const Saved& saved, const Memory& memory) {
  for (const auto& [name, number] : memory.numbers) {
    const double value = saved.number(name);
    std::visit([&]<class Type>(Type* place) { *place = static_cast<Type>(value); }, number);
  }
  for (const auto& [name, field] : memory.fields) {
    ArrayFile file;
    domain.ranks().agree([&] { file = saved.array(name); });
    read_field(domain, file, *field);
    if (saved.numbers.contains(turned_mark(name)) && domain.split().transposes()) {
      domain.arrange(*field, Layout::kTurned);
    }
  }
}

}  // namespace quench
