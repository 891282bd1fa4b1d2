// The values of a kernel's named arguments for one launch, as in
//
//   kernel.run({{kPsi, psi}, {kMu, mu}, clock});
//
// A kernel ignores the bindings that it does not use, and throws if it lacks one that it does.
#pragma once

#include <initializer_list>
#include <span>
#include <variant>
#include <vector>

#include "solvers/base/clock.hpp"
#include "solvers/fields/field.hpp"

namespace quench {

class Bindings {
 public:
  struct Entry {
    ArgName name;
    std::variant<Field*, View, double> value;
  };

  Bindings() = default;
  Bindings(std::initializer_list<Bindings> parts) {
    std::size_t count = 0;
    for (const Bindings& part : parts) count += part.entries_.size();
    entries_.reserve(count);  // on small grids, the host's time for a launch sets the speed
    for (const Bindings& part : parts) add(part);
  }
  // A field that is null or has no memory is left unbound.
  Bindings(const ArrayArg& arg, Field* field) {
    if (field != nullptr && *field) entries_.push_back({arg.name, field});
  }
  Bindings(const ArrayArg& arg, Field& field) : Bindings(arg, &field) {}
  // Field i goes to `family[i]`.
  Bindings(const ArrayArg& family, std::span<Field* const> fields) {
    entries_.reserve(fields.size());
    for (Field* field : fields) entries_.push_back({family.name[std::ssize(entries_)], field});
  }
  // An array that is no field. The view must begin at the first point of the launch.
  Bindings(const ArrayArg& arg, const View& view) : entries_{{arg.name, view}} {}
  Bindings(const ScalarArg& arg, double value) : entries_{{arg.name, value}} {}
  // Value i goes to `family[i]`.
  Bindings(const ScalarArg& family, std::span<const double> values) {
    entries_.reserve(values.size());
    for (const double value : values)
      entries_.push_back({family.name[std::ssize(entries_)], value});
  }
  Bindings(const Clock& clock, int number = 0)  // NOLINT(google-explicit-constructor)
      : entries_{{kTime.name[number], clock.time}, {kStageTime.name[number], clock.stage_time}} {}

  Bindings& add(const Bindings& more) {
    entries_.insert(entries_.end(), more.entries_.begin(), more.entries_.end());
    return *this;
  }

  void add(const ArrayArg& arg, const View& view) { entries_.push_back({arg.name, view}); }
  void add(const ScalarArg& arg, double value) { entries_.push_back({arg.name, value}); }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

  // The first value of that type that is bound to `name`, or null.
  template <class Type>
  [[nodiscard]] const Type* find(const ArgName& name) const {
    for (const Entry& entry : entries_) {
      if (entry.name == name && std::holds_alternative<Type>(entry.value))
        return &std::get<Type>(entry.value);
    }
    return nullptr;
  }

 private:
  std::vector<Entry> entries_;
};

}  // namespace quench
