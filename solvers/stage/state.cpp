#include "solvers/stage/state.hpp"

namespace quench {

std::vector<Field*> State::in_slots() const {
  std::vector<Field*> all = fields;
  if (!derived.empty()) all.resize(kFirstDerivedSlot);
  for (Field& field : derived) all.push_back(&field);
  return all;
}

std::vector<View> State::views(Domain& domain, Layout layout) const {
  std::vector<View> all;
  for (Field* field : in_slots()) {
    if (field != nullptr) domain.ensure_layout(*field, layout);
    all.push_back(field != nullptr ? domain.view(*field) : View{});
  }
  all.resize(kFieldSlots);
  return all;
}

}  // namespace quench
