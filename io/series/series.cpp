#include "io/series/series.hpp"

#include <utility>

#include "io/file/files.hpp"

namespace quench::io {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t kMaxPendingFrames = 8;

bool is_ready(const std::shared_future<void>& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

SeriesIndex truncate_series(const SeriesSettings& settings, const SeriesName& name,
                            const OutputFormat& format, Index count) {
  const fs::path& directory = settings.directory;
  // The index is shortened first, so that it never lists a frame that is gone.
  SeriesIndex shortened(directory / name.index(format), format.index, settings.title, count);
  if (!is_directory(directory / name.folder())) return shortened;
  std::vector<fs::path> later;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory / name.folder())) {
    const std::optional<Index> number =
        name.frame_of(format, name.folder() / entry.path().filename());
    if (number && *number >= count) later.push_back(entry.path());
  }
  for (const fs::path& file : later) remove(file);
  return shortened;
}

}  // namespace

void truncate_series(const SeriesSettings& settings, const SeriesName& name, Index count) {
  for (const OutputFormat& format : output_formats())
    truncate_series(settings, name, format, count);
}

Series::Series(Exchanger& exchanger, SeriesSettings settings, SeriesName name,
               const SeriesLength& earlier)
    : ranks_(exchanger.ranks()),
      settings_(std::move(settings)),
      name_(std::move(name)),
      length_(earlier) {
  for (const OutputFormat* format : settings_.formats)
    writers_[format] = format->make_writer(exchanger);
  ranks_.on_root([&] {
    for (const OutputFormat& format : output_formats()) {
      SeriesIndex index = truncate_series(settings_, name_, format, earlier.count);
      if (writers_.contains(&format)) indices_.emplace(&format, std::move(index));
    }
  });
}

void Series::reserve(Index pieces, Index max_bytes) {
  for (const auto& [format, writer] : writers_)
    writer->reserve(pieces, max_bytes / std::ssize(writers_));
}

void Series::write(const OutputGrid& output_grid, const FileMetadata& metadata,
                   std::span<const ArraySource> arrays) {
  const bool replaces = length_.has(metadata.time);
  const Index number = length_.with(metadata.time).count - 1;
  if (replaces) flush();
  publish((kMaxPendingFrames - 1) * writers_.size());
  ranks_.on_root([&] {
    create_directories(settings_.directory / name_.folder());
    // An earlier job may have written the frame in other formats.
    for (const OutputFormat& format : output_formats()) {
      if (replaces && !writers_.contains(&format))
        truncate_series(settings_, name_, format, number);
    }
  });
  for (const auto& [format, writer] : writers_) {
    const Frame frame{{output_grid, metadata, arrays},
                      *format,
                      settings_.directory / name_.frame(*format, number, settings_.is_rectilinear),
                      settings_.is_rectilinear};
    pending_.push_back(
        {format, number, SeriesIndex::entry_for(number, frame), writer->start(frame)});
  }
  length_ = length_.with(metadata.time);
}

void Series::check_publications(bool wait) {
  while (!publications_.empty() && (wait || is_ready(publications_.front()))) {
    const WriteQueue::Done publication = publications_.front();
    publications_.pop_front();
    publication.get();
  }
}

void Series::publish(std::size_t max_pending) {
  while (!pending_.empty()) {
    const bool must = pending_.size() > max_pending;
    if (!must &&
        ranks_.allreduce(is_ready(pending_.front().frame.synced) ? 1 : 0, ReduceOp::kMin) == 0)
      return;
    // If this frame failed, the later ones are dropped too, so that the series has no gap.
    std::deque<Pending> held = std::exchange(pending_, {});
    ranks_.run_or_fail_together([&] {
      held.front().frame.synced.get();
      check_publications(false);
    });
    if (ranks_.is_root()) {
      const Pending& done = held.front();
      publications_.push_back(
          publisher_.submit([&index = indices_.at(done.format), publish = done.frame.publish,
                             number = done.number, entry = done.entry] {
            publish();
            index.set(number, entry);
          }));
    }
    held.pop_front();
    pending_ = std::move(held);
  }
}

void Series::await_writes() {
  for (const Pending& pending : pending_) pending.frame.written.wait();
  ranks_.barrier();
}

void Series::flush() {
  publish(0);
  ranks_.on_root([&] {
    check_publications(true);
    for (auto& [format, index] : indices_) index.flush();
    const fs::path folder = settings_.directory / name_.folder();
    if (!exists(folder)) return;
    sync_path(folder);
    sync_path(folder.parent_path());
  });
}

}  // namespace quench::io
