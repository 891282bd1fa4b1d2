// The text files of a run directory that outlast a change of grid.
#pragma once

#include <filesystem>
#include <optional>

#include "app/setup/log.hpp"
#include "io/deck/deck.hpp"
#include "io/run/diagnostics_table.hpp"
#include "io/run/vortex_table.hpp"

namespace quench::app {

struct RunFiles {
  // Collective. The directory must have been claimed. Writes the deck and its setup, and drops the
  // rows beyond `earlier`.
  RunFiles(const io::Deck& deck, const Communicator& ranks, std::filesystem::path folder, Log& log,
           const io::Summary& earlier = {});

  std::filesystem::path directory;
  std::optional<io::DiagnosticsTable> diagnostics;  // these two on the root
  std::optional<io::VortexTable> vortices;
};

}  // namespace quench::app
