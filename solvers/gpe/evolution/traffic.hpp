// The bytes that a split step sends between ranks, with transposes and with halos.
#pragma once

#include "solvers/gpe/core/model.hpp"
#include "solvers/problem/stage_model.hpp"

namespace quench::gpe {

// See StageModel::traffic. A step is one of the deck's, undivided.
std::vector<Traffic> split_step_traffic(const Stage& stage, const Model& model, Precision precision,
                                        int ranks);

}  // namespace quench::gpe
