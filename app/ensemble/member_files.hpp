// Writes all members into a state or a checkpoint.
#pragma once

#include "app/ensemble/ensemble_stage.hpp"

namespace quench::app {

// Collective. The members must be parked. A checkpoint, whose metadata has restart numbers, also
// gets the output that is pending.
void write_members(const EnsembleStage& stage, const Communicator& ranks,
                   const std::filesystem::path& path, io::FileMetadata metadata);

}  // namespace quench::app
