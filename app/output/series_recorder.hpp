// Writes a run's snapshots and views. Everything is collective but the accessors.
#pragma once

#include "app/setup/log.hpp"
#include "io/deck/deck.hpp"
#include "io/series/series.hpp"
#include "solvers/observe/view_reducer.hpp"

namespace quench::app {

class SeriesRecorder {
 public:
  // What the directory holds beyond `earlier` is dropped. Frames that wait to be written take at
  // most `queue_bytes`.
  SeriesRecorder(const io::Deck& deck, Domain& domain, const std::filesystem::path& directory,
                 Log& log, Index queue_bytes, const io::Summary& earlier);

  [[nodiscard]] const io::SeriesLength& snapshots() const { return snapshots_.length(); }
  [[nodiscard]] const std::map<std::string, io::SeriesLength>& views() const { return lengths_; }
  // The file to open in ParaView, if there is one.
  [[nodiscard]] std::optional<std::filesystem::path> main_index() const;

  // Each prepares the kernels for the calls below.
  void prepare_snapshots(const Stage& stage, const Variables& variables);
  void prepare_views(const Stage& stage, const Variables& variables,
                     const Interpolation& interpolation);

  // Both return once the values have left the device, and replace a frame of the same time.
  void write_snapshot(const State& state, const io::FileMetadata& label, const Clock& clock);
  // Calls `suspect` before it writes a view that is not finite.
  void write_views(std::span<const std::size_t> which, const std::function<State()>& state,
                   const io::FileMetadata& label, const Clock& clock,
                   const std::function<void()>& suspect);

  // As those of a Series.
  void collect() { on_all(&io::Series::collect); }
  void await_writes() { on_all(&io::Series::await_writes); }
  void flush() { on_all(&io::Series::flush); }

 private:
  // A view is small, so the root writes it as if it were alone.
  struct ViewSeries {
    ViewSeries(Backend& backend, const Grid& grid, const io::SeriesSettings& settings,
               const std::string& name, const io::SeriesLength& earlier);

    Domain domain;
    io::Series series;
  };

  void on_all(void (io::Series::*action)());

  const io::Deck& deck_;
  Domain& domain_;
  Index queue_bytes_;
  io::SeriesSettings settings_;
  io::Series snapshots_;
  std::map<std::string, io::SeriesLength> lengths_;  // also of views that the deck no longer has
  std::map<std::string, ViewSeries> view_series_;    // on the root

  const Stage* stage_ = nullptr;
  std::optional<Sampler> sampler_;
  std::vector<ViewReducer> viewers_;
};

}  // namespace quench::app
