// The fields that a stepper takes from its domain's pool.
#pragma once

#include "solvers/fields/field.hpp"

namespace quench {

// Each stepper declares its workspace beside the code that takes it. All counts include the state.
struct Workspace {
  FieldCount peak;        // the most that the stepper holds at once
  FieldCount with_state;  // what it holds while outputs look at its state
  FieldCount restart;     // what a checkpoint holds
};

}  // namespace quench
