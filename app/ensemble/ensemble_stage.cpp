#include "app/ensemble/ensemble_stage.hpp"

namespace quench::app {

EnsembleStage::EnsembleStage(const io::Deck& deck_to_run, Backend& device, std::size_t stage_index,
                             const std::filesystem::path& scratch)
    : deck(deck_to_run), backend(device), index(stage_index), fields(scratch, stage.grid) {
  for (Index member = 0; member < ensemble.members(); ++member)
    represented[ensemble.representative(member, index)].push_back(member);
}

void EnsembleStage::fail(Index representative, double time, const std::string& error) {
  records.at(representative).phase = MemberRecord::Phase::kFailed;
  for (const Index member : represented.at(representative))
    failures.push_back({member + 1, static_cast<Index>(index) + 1, time, error});
}

}  // namespace quench::app
