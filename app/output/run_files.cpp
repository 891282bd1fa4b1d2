#include "app/output/run_files.hpp"

#include <algorithm>

#include "io/run/run_directory.hpp"
#include "io/run/setup.hpp"

namespace quench::app {

RunFiles::RunFiles(const io::Deck& deck_to_run, const Backend& backend, const Communicator& ranks,
                   std::filesystem::path folder, Log& log, const io::Summary& earlier,
                   std::span<const std::vector<Constants>> constants)
    : deck(deck_to_run),
      directory(std::move(folder)),
      summary{.status = io::kStopped,
              .device = backend.is_gpu() ? "gpu" : "cpu",
              .device_name = backend.description(),
              .ranks = ranks.size(),
              .stages = earlier.stages,
              .snapshots = earlier.snapshots,
              .views = earlier.views,
              .vortices = earlier.vortices,
              .inputs = earlier.inputs,
              .warnings = earlier.warnings} {
  if (deck.ensemble) summary.ensemble = earlier.ensemble.value_or(io::EnsembleSummary{});
  ranks.on_root([&] {
    io::write_atomically(directory / io::kDeckFile, deck.text);
    io::write_atomically(directory / io::kSetupFile,
                         io::print_setup(*deck.problem, earlier.inputs, deck.ensemble, constants));
    if (const auto path = directory / io::kVortexFile; earlier.vortices.count > 0 && !exists(path))
      log.warn(
          {"missing vortices", path.string() + " is missing, so it will list only new vortices"});
    vortices.emplace(directory / io::kVortexFile, earlier.vortices);
    const auto open = [&](std::optional<io::DiagnosticsTable>& table, const char* name,
                          const std::vector<std::string>& columns, const auto& so_far) {
      const std::filesystem::path path = directory / name;
      if (table.emplace(path, columns, so_far).is_continuous()) return;
      log.warn({"missing rows", path.string() + " lacks the last rows from before this point"});
    };
    if (deck.ensemble && summary.ensemble) {
      open(diagnostics, io::kDiagnosticsFile, deck.ensemble->mean_columns(deck.columns()),
           summary.ensemble->mean_rows);
      open(members, io::kMembersFile, deck.ensemble->member_columns(deck.columns()),
           summary.ensemble->member_rows);
    } else {
      open(diagnostics, io::kDiagnosticsFile, deck.columns(), earlier);
    }
  });
}

void RunFiles::note_job(const Backend& backend, const Log& log) {
  summary.peak_bytes = backend.peak_bytes();
  for (const std::string& warning : log.warnings()) {
    if (std::ranges::count(summary.warnings, warning) == 0) summary.warnings.push_back(warning);
  }
}

void RunFiles::sync() {
  diagnostics->sync();
  if (members) members->sync();
  vortices->sync();
  io::sync_path(directory);
}

}  // namespace quench::app
