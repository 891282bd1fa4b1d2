#include "app/output/run_files.hpp"

#include "io/run/run_directory.hpp"
#include "io/run/setup.hpp"

namespace quench::app {

RunFiles::RunFiles(const io::Deck& deck, const Communicator& ranks, std::filesystem::path folder,
                   Log& log, const io::Summary& earlier)
    : directory(std::move(folder)) {
  ranks.on_root([&] {
    io::write_whole(directory / io::kDeckFile, deck.text);
    io::write_whole(directory / io::kSetupFile, io::print_setup(*deck.problem, earlier.inputs));
    if (const auto path = directory / io::kVortexFile; earlier.vortices.count > 0 && !exists(path))
      log.warn(
          {"missing vortices", path.string() + " is missing, so it will list only new vortices"});
    vortices.emplace(directory / io::kVortexFile, earlier.vortices);
    const std::filesystem::path path = directory / io::kDiagnosticsFile;
    if (diagnostics.emplace(path, deck.columns(), earlier).is_continuous()) return;
    log.warn({"missing rows", path.string() + " lacks the last rows from before this point"});
  });
}

}  // namespace quench::app
