#include "app/ensemble/member_files.hpp"

#include "io/hdf5/field_file.hpp"

namespace quench::app {
namespace {

// The arrays that any member on any rank has parked.
std::map<std::string, ArrayType> parked_types(const EnsembleStage& stage,
                                              const Communicator& ranks) {
  std::map<std::string, ArrayType> all;
  for (const bool complex : {kReal, kComplex}) {
    std::vector<std::string> names;
    for (const auto& [name, type] : stage.fields.types()) {
      if (type.complex == complex) names.push_back(name);
    }
    for (const std::string& name : ranks.gather(names))
      all[name] = {complex, stage.deck.problem->precision};
  }
  return all;
}

std::map<std::string, ArrayType> state_types(const EnsembleStage& stage) {
  const Problem& problem = *stage.deck.problem;
  std::map<std::string, ArrayType> all;
  for (const auto& [name, formula] : problem.state_datasets(stage.index))
    all[name] = {formula.value.complex, problem.precision};
  return all;
}

}  // namespace

void write_members(const EnsembleStage& stage, const Communicator& ranks,
                   const std::filesystem::path& path, io::FileMetadata metadata) {
  using enum MemberRecord::Phase;
  const io::Ensemble& ensemble = stage.ensemble;
  MemberTable table = MemberTable::gather(ranks, stage.records, ensemble, stage.index);
  std::vector<ArraySource> layers;
  for (const auto& [name, type] :
       metadata.restart ? parked_types(stage, ranks) : state_types(stage)) {
    for (Index member = 0; member < ensemble.members(); ++member) {
      const auto own = stage.records.find(ensemble.representative(member, stage.index));
      const bool is_here = own != stage.records.end() && own->second.phase != kFailed;
      ArraySource& layer = layers.emplace_back(
          stage.fields.layer(is_here ? std::optional(own->first) : std::nullopt, name, type));
      layer.name = io::layer_name(name, member);
      // The root fills in for the members that have failed.
      const bool fills_in = ranks.is_root() && table.phase(member) == kFailed;
      if (!is_here && !fills_in) layer.pieces.clear();
    }
  }
  metadata.format = io::kEnsembleFormat;
  metadata.first_axis = {io::kMemberColumn, ensemble.members()};
  metadata.lists = std::move(table).for_file();
  if (metadata.restart)
    metadata.lists.merge(PendingOutput::gathered(stage.output, ranks).for_file());
  io::write_layered_file(ranks, path, {{stage.stage.grid}, metadata, layers});
}

}  // namespace quench::app
