// What a solver needs in order to go on exactly as it would have. The solver lists that once, by
// name, and the list serves both to save and to restore it. The names are part of the checkpoint
// format.
#pragma once

#include <map>
#include <set>
#include <variant>

#include "solvers/base/members.hpp"
#include "solvers/fields/domain.hpp"
#include "solvers/stage/stage.hpp"

namespace quench {

using Numbers = std::map<std::string, double>;

// References to a solver's or a stepper's fields and numbers.
struct RestartState {
  using Place = std::variant<double*, Index*, int*, bool*>;

  std::map<std::string, Field*> fields{};
  std::map<std::string, Place> numbers{};  // those that the members of a batch share
  // The numbers that a file may lack, as one of an earlier format does. They then keep their
  // values.
  std::set<std::string> optional{};
  std::map<std::string, ByMember<Place>> of_members{};  // the numbers that each has for itself

  // This state, with all its numbers optional.
  RestartState& made_optional();
  RestartState& add(RestartState more);
  // Adds the numbers of the next member, which must have the same names as those of the others.
  RestartState& add_member(std::initializer_list<std::pair<std::string, Place>> own);
  // The shared numbers and that member's own, and the layouts of the fields, which decide the order
  // of later sums.
  [[nodiscard]] Numbers values(Index member = 0) const;
};

// A restart state as a file holds it. Asking for what it lacks throws an InputError.
struct SavedState {
  std::string origin;
  Numbers numbers;
  std::function<ArrayFile(const std::string& name)> array;

  // RestartState::values() of each member. If there are none, `numbers` serves all.
  ByMember<Numbers> of_members{};

  [[nodiscard]] const Numbers& numbers_of(Index member = 0) const {
    return of_members.empty() ? numbers : of_members.at(member);
  }
  [[nodiscard]] double number(const std::string& name, Index member = 0) const;
};

// Collective. Sets the fields and numbers of `state` from a file.
void restore(Domain& domain, const SavedState& saved, const RestartState& state);

// Where in its stage a stepper begins.
struct StartPoint {
  Index step = 0;
  double elapsed = 0;
  // An earlier stepper's state. Without it, the stepper takes the solver's fields as they are.
  const SavedState* saved = nullptr;
};

}  // namespace quench
