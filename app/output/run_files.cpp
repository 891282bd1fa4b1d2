#include "app/output/run_files.hpp"

#include <algorithm>

#include "io/run/run_directory.hpp"
#include "io/run/setup.hpp"

namespace quench::app {

RunFiles::RunFiles(const io::Deck& deck_to_run, const Domain& domain, std::filesystem::path folder,
                   Log& log, const io::Summary& earlier)
    : deck(deck_to_run),
      directory(std::move(folder)),
      summary{.status = io::kStopped,
              .device = domain.backend().is_gpu() ? "gpu" : "cpu",
              .device_name = domain.backend().description(),
              .ranks = domain.ranks().size(),
              .stages = earlier.stages,
              .snapshots = earlier.snapshots,
              .views = earlier.views,
              .vortices = earlier.vortices,
              .inputs = earlier.inputs,
              .warnings = earlier.warnings} {
  domain.ranks().on_root([&] {
    io::write_atomically(directory / io::kDeckFile, deck.text);
    io::write_atomically(directory / io::kSetupFile,
                         io::print_setup(*deck.problem, earlier.inputs));
    if (const auto path = directory / io::kVortexFile; earlier.vortices.count > 0 && !exists(path))
      log.warn(
          {"missing vortices", path.string() + " is missing, so it will list only new vortices"});
    vortices.emplace(directory / io::kVortexFile, earlier.vortices);
    const std::filesystem::path path = directory / io::kDiagnosticsFile;
    if (diagnostics.emplace(path, deck.columns(), earlier).is_continuous()) return;
    log.warn({"missing rows", path.string() + " lacks the last rows from before this point"});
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
  vortices->sync();
  io::sync_path(directory);
}

}  // namespace quench::app
