// Shares out the members among the ranks, and brings each rank's share from the last state or
// checkpoint into a stage.
#pragma once

#include "app/ensemble/ensemble_stage.hpp"
#include "app/ensemble/partition.hpp"

namespace quench::app {

// A file that holds all members, at the end of a stage or within it.
struct MemberSource {
  std::filesystem::path file;
  std::size_t stage;
};

// Not collective. Without a source, the members wait for the first stage. A source of the stage
// before is resampled if the grid changes, with temporary files whose names begin with `scratch`.
void load_members(EnsembleStage& stage, const Partition& partition,
                  const std::optional<MemberSource>& source, const Communicator& ranks,
                  const std::filesystem::path& scratch);

}  // namespace quench::app
