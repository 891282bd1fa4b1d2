#include "solvers/stage/restart_state.hpp"

#include <fmt/format.h>

#include "solvers/base/errors.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench {
namespace {

std::string transposed_mark(const std::string& field) { return field + "_is_turned"; }

double number_at(const RestartState::Place& place) {
  return std::visit([](const auto* value) { return static_cast<double>(*value); }, place);
}

}  // namespace

RestartState& RestartState::made_optional() {
  for (const auto& [name, number] : numbers) optional.insert(name);
  for (const auto& [name, places] : of_members) optional.insert(name);
  return *this;
}

RestartState& RestartState::add(RestartState more) {
  optional.merge(more.optional);
  fields.merge(more.fields);
  numbers.merge(more.numbers);
  of_members.merge(more.of_members);
  if (!more.fields.empty() || !more.numbers.empty() || !more.of_members.empty())
    throw std::logic_error("a name is used twice");
  return *this;
}

RestartState& RestartState::add_member(std::initializer_list<std::pair<std::string, Place>> own) {
  for (const auto& [name, place] : own) of_members[name].push_back(place);
  return *this;
}

Numbers RestartState::values(Index member) const {
  Numbers all;
  for (const auto& [name, place] : numbers) all[name] = number_at(place);
  for (const auto& [name, places] : of_members) all[name] = number_at(places.at(member));
  for (const auto& [name, field] : fields) {
    if (field->layout() == Layout::kTransposed) all[transposed_mark(name)] = 1;
  }
  return all;
}

double SavedState::number(const std::string& name, Index member) const {
  const auto found = numbers_of(member).find(name);
  if (found == numbers_of(member).end())
    throw InputError(fmt::format("{} lacks '{}'", origin, name));
  return found->second;
}

void restore(Domain& domain, const SavedState& saved, const RestartState& state) {
  const auto set = [&](const std::string& name, const RestartState::Place& place, Index member) {
    if (state.optional.contains(name) && !saved.numbers_of(member).contains(name)) return;
    const double value = saved.number(name, member);
    std::visit([&]<class Type>(Type* number) { *number = static_cast<Type>(value); }, place);
  };
  for (const auto& [name, place] : state.numbers) set(name, place, 0);
  for (const auto& [name, places] : state.of_members) {
    for (Index member = 0; member < std::ssize(places); ++member) set(name, places[member], member);
  }
  for (const auto& [name, field] : state.fields) {
    ArrayFile file;
    domain.ranks().run_or_fail_together([&] { file = saved.array(name); });
    read_field(domain, file, *field);
    if (saved.numbers_of().contains(transposed_mark(name)) && domain.split().transposes()) {
      domain.ensure_layout(*field, Layout::kTransposed);
    }
  }
}

}  // namespace quench
