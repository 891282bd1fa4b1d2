// The text files of a run directory, which outlast a change of grid: the deck, the setup, the CSV
// tables and the summary.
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
  // rows that were written after the summary `earlier`.
  // An ensemble gives the root each combination's `constants`, stage by stage.
  RunFiles(const io::Deck& deck_to_run, const Backend& backend, const Communicator& ranks,
           std::filesystem::path folder, Log& log, const io::Summary& earlier,
           std::span<const std::vector<Constants>> constants);

  // Brings the summary's peak memory and warnings up to date.
  void note_job(const Backend& backend, const Log& log);

  // Waits until the tables are on the disk. Only the root, which alone opens them, may call it.
  void sync();

  const io::Deck& deck;
  std::filesystem::path directory;
  io::Summary summary;  // how far the run has come
  std::optional<io::DiagnosticsTable> diagnostics;
  std::optional<io::DiagnosticsTable> members;  // only for an ensemble
  std::optional<io::VortexTable> vortices;
};

}  // namespace quench::app
