// Operations that launch another several times, where a back end has no single kernel for the work.
#pragma once

#include <functional>

#include "kernels/backend.hpp"

namespace quench {

// Runs `sweep` Launch::repetitions times.
std::unique_ptr<Operation> repeated(std::unique_ptr<Operation> sweep);

// Runs the members one after another.
std::unique_ptr<Operation> in_turn(Backend& backend, const PointwiseSpec& spec);
std::unique_ptr<Operation> in_turn(Backend& backend, const StencilSpec& spec);
std::unique_ptr<Operation> in_turn(Backend& backend, const SweepSpec& spec);

}  // namespace quench
