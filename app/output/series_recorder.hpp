// Writes a run's snapshots and views. All methods but main_index are collective.
#pragma once

#include "app/output/stage_monitor.hpp"
#include "io/series/series.hpp"
#include "solvers/observe/view_reducer.hpp"

namespace quench::app {

class SeriesRecorder {
 public:
  // Deletes the frames that the summary in `files` does not count. Snapshots that wait to be
  // written take at most `queue_bytes` of host memory.
  SeriesRecorder(Domain& domain, RunFiles& files, Log& log, Index queue_bytes);

  // The file to open in ParaView, if there is one.
  [[nodiscard]] std::optional<std::filesystem::path> main_index() const;

  // Prepare the kernels of write_snapshot and write_views, once in each stage.
  void prepare_snapshots(const Stage& stage, const Variables& variables);
  void prepare_views(StageMonitor& monitor);

  // Writing returns once the values have left the device, and replaces a frame of the same time.
  void write_snapshot(const State& state, const io::FileMetadata& metadata, const Clock& clock);
  // `views` are indices into the stage's views. Throws a NumericalError if the state is not finite.
  void write_views(std::span<const std::size_t> views, StageMonitor& monitor,
                   const io::FileMetadata& metadata);

  // Writes arrays that lie on the host as a frame of the view, or without one as a snapshot. A time
  // that has a frame keeps it, unless this one `replaces` it. `arrays` is given the most bytes that
  // a piece may have. The domain must have one rank.
  void write_from_host(const OutputView* view, const io::OutputGrid& grid,
                       io::FileMetadata metadata, bool replaces,
                       const std::function<std::vector<ArraySource>(Index)>& arrays);

  // Each calls the io::Series method of the same name, for the snapshots and for every view.
  void collect() { on_all(&io::Series::collect); }
  void await_writes() { on_all(&io::Series::await_writes); }
  void flush() { on_all(&io::Series::flush); }

 private:
  // A view is small, so the root writes it alone, through a Domain of one rank.
  struct ViewSeries {
    ViewSeries(Backend& backend, const Grid& grid, const io::SeriesSettings& settings,
               const std::string& name, const io::SeriesLength& earlier);

    Exchanger exchanger;
    io::Series series;
  };

  void on_all(void (io::Series::*action)());

  const io::Deck& deck_;
  io::Summary& summary_;  // counts the frames, also those of views that the deck has dropped
  Domain& domain_;
  Index queue_bytes_;
  io::SeriesSettings settings_;
  io::Series snapshots_;
  std::map<std::string, ViewSeries> view_series_;  // only on the root

  std::optional<Sampler> sampler_;
  std::vector<ViewReducer> reducers_;
};

}  // namespace quench::app
