#include "app/output/series_recorder.hpp"

#include <algorithm>

#include "kernels/profiler_range.hpp"

namespace quench::app {

using io::SeriesName;

SeriesRecorder::ViewSeries::ViewSeries(Backend& backend, const Grid& grid,
                                       const io::SeriesSettings& settings, const std::string& name,
                                       const io::SeriesLength& earlier)
    : exchanger(backend, Communicator::self(),
                {grid, Decomposition::in_slabs(grid.points, 1), Precision::kDouble}),
      series(exchanger, settings, SeriesName::of_view(name), earlier) {}

SeriesRecorder::SeriesRecorder(Domain& domain, RunFiles& files, Log& log, Index queue_bytes)
    : deck_(files.deck),
      summary_(files.summary),
      domain_(domain),
      queue_bytes_(queue_bytes),
      settings_{files.directory, deck_.output.formats, deck_.title,
                std::ranges::any_of(deck_.problem->stages, &Grid::is_graded, &Stage::grid)},
      snapshots_(domain.exchanger(), settings_, SeriesName::of_snapshots(), summary_.snapshots) {
  const auto check_indices = [&](const SeriesName& name, const io::SeriesLength& length) {
    for (const io::OutputFormat* format : settings_.formats) {
      const std::string index = files.directory / name.index(*format);
      if (length.count == 0 || std::filesystem::exists(index)) continue;
      log.warn({index, index + " is missing, so it will list only new snapshots"});
    }
  };
  const Observables& observables = deck_.problem->stages.front().observables;
  for (const OutputView& view : observables.views) summary_.views.try_emplace(view.name);
  domain.ranks().on_root([&] {
    // A Series deletes its own later frames, but a view that the deck has dropped gets none.
    for (const std::string& name : io::views_in(files.directory)) {
      if (std::ranges::count(observables.views, name, &OutputView::name) > 0) continue;
      truncate_series(settings_, SeriesName::of_view(name),
                      summary_.views.contains(name) ? summary_.views.at(name).count : 0);
    }
    if (!observables.snapshot_fields.empty())
      check_indices(SeriesName::of_snapshots(), summary_.snapshots);
    for (const OutputView& view : observables.views) {
      const io::SeriesLength& length = summary_.views.at(view.name);
      check_indices(SeriesName::of_view(view.name), length);
      view_series_.try_emplace(view.name, domain.backend(), view.grid_of(domain.grid()), settings_,
                               view.name, length);
    }
  });
}

std::optional<std::filesystem::path> SeriesRecorder::main_index() const {
  const auto index_of = [&](const SeriesName& name) {
    return settings_.directory / name.index(**settings_.formats.begin());
  };
  const Observables& observables = deck_.problem->stages.front().observables;
  if (!observables.snapshot_fields.empty()) return index_of(SeriesName::of_snapshots());
  if (observables.views.empty()) return std::nullopt;
  return index_of(SeriesName::of_view(observables.views.front().name));
}

void SeriesRecorder::prepare_snapshots(const Stage& stage, const Variables& variables) {
  sampler_.emplace(domain_, stage.observables.snapshot_fields, variables, deck_.output.precision,
                   deck_.output.stride);
  snapshots_.reserve(sampler_->pieces(), queue_bytes_);
}

void SeriesRecorder::prepare_views(StageMonitor& monitor) {
  constexpr Index kMostQueuedBytes = Index{64} << 20;
  reducers_.clear();
  for (const OutputView& view : monitor.stage().observables.views) {
    ViewReducer& reducer =
        reducers_.emplace_back(domain_, monitor.stage(), view, monitor.variables(),
                               monitor.interpolation(), deck_.output.precision);
    domain_.ranks().on_root([&] {
      ViewSeries& target = view_series_.at(view.name);
      Index pieces = 0;
      for (const ArraySource& source : reducer.sources({}, std::ssize(target.exchanger.staging())))
        pieces += std::ssize(source.pieces);
      target.series.reserve(pieces, kMostQueuedBytes);
    });
  }
}

void SeriesRecorder::write_snapshot(const State& state, const io::FileMetadata& metadata,
                                    const Clock& clock) {
  snapshots_.write({domain_.grid(), deck_.output.stride}, metadata,
                   sampler_->sample_in_range(state, clock));
  summary_.snapshots = snapshots_.length();
}

void SeriesRecorder::write_views(std::span<const std::size_t> views, StageMonitor& monitor,
                                 const io::FileMetadata& metadata) {
  const ProfilerRange range("views");
  const Clock clock = monitor.clock();
  bool is_finite = true;
  {
    const State now = monitor.state();
    // The layout of a stepper's own fields depends on whether the run has just resumed, and a
    // sum's rounding depends on the layout.
    for (Field* field : now.fields) {
      if (now.copies.empty()) domain_.ensure_layout(*field, Layout::kPrimary);
    }
    for (const std::size_t i : views) is_finite &= reducers_.at(i).reduce(now, clock);
  }
  if (!is_finite) monitor.measure();  // throws if the state, not the view's formula, is at fault
  for (const std::size_t i : views) {
    const OutputView& view = monitor.stage().observables.views[i];
    domain_.ranks().on_root([&] {
      ViewSeries& target = view_series_.at(view.name);
      io::FileMetadata of_view = metadata;
      of_view.view = view.describe();
      target.series.write({view.grid_of(domain_.grid()), 1, view.axes}, of_view,
                          reducers_[i].sources(clock, std::ssize(target.exchanger.staging())));
    });
    summary_.views[view.name] = summary_.views[view.name].with(metadata.time);
  }
}

void SeriesRecorder::write_from_host(const OutputView* view, const io::OutputGrid& grid,
                                     io::FileMetadata metadata, bool replaces,
                                     const std::function<std::vector<ArraySource>(Index)>& arrays) {
  io::SeriesLength& length = view != nullptr ? summary_.views.at(view->name) : summary_.snapshots;
  if (length.has(metadata.time) && !replaces) return;
  ViewSeries* const of_view = view != nullptr ? &view_series_.at(view->name) : nullptr;
  io::Series& series = of_view != nullptr ? of_view->series : snapshots_;
  Exchanger& exchanger = of_view != nullptr ? of_view->exchanger : domain_.exchanger();
  if (view != nullptr) metadata.view = view->describe();
  constexpr Index kFewPieces = 8;  // no device waits for the buffers
  series.reserve(kFewPieces, queue_bytes_);
  series.write(grid, metadata, arrays(std::ssize(exchanger.staging())));
  length = series.length();
}

void SeriesRecorder::on_all(void (io::Series::*action)()) {
  (snapshots_.*action)();
  if (summary_.views.empty()) return;
  domain_.ranks().on_root([&] {
    for (auto& [name, view] : view_series_) (view.series.*action)();
  });
}

}  // namespace quench::app
