// Fields come in sets, with one for each component. Passes find four such sets in their slots, and
// then two fields for the dipoles' convolution.
#pragma once

#include <numeric>

#include "solvers/gpe/model.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench::gpe {

constexpr int kSlotSets = 4;
constexpr int kFirstWorkSlot = kSlotSets * kMaxComponents;
static_assert(kFirstWorkSlot + 2 <= kFirstDerivedSlot);

constexpr int slot(int set, int component) { return set * kMaxComponents + component; }

inline std::vector<int> slots(int set, int components) {
  std::vector<int> all(components);
  std::iota(all.begin(), all.end(), slot(set, 0));
  return all;
}

inline Values loads(const ArrayType& type, int set, int components) {
  Values values;
  for (const int one : slots(set, components)) values.push_back(formula::Value::load(one, type));
  return values;
}

inline RestartState restart_state_of(const std::string& name, const std::vector<Field*>& set) {
  RestartState memory;
  const auto count = static_cast<int>(set.size());
  for (int a = 0; a < count; ++a) memory.fields[component_name(name, a, count)] = set[a];
  return memory;
}

// The fields for a run, from those of each set in turn.
inline std::vector<Field*> in_slots(std::initializer_list<std::vector<Field*>> sets,
                                    const std::vector<Field*>& work = {}) {
  std::vector<Field*> all;
  for (int set = 0; const std::vector<Field*>& fields : sets) {
    all.resize(slot(set++, 0));
    all.insert(all.end(), fields.begin(), fields.end());
  }
  if (!work.empty()) all.resize(kFirstWorkSlot);
  all.insert(all.end(), work.begin(), work.end());
  return all;
}

}  // namespace quench::gpe
