#include "io/series/series.hpp"

#include <utility>

#include "io/file/files.hpp"

namespace quench::io {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t kMostPendingFrames = 8;

bool is_ready(const std::shared_future<void>& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

SeriesIndex cut_back(const SeriesSettings& settings, const SeriesName& name, Format format,
                     Index count) {
  const fs::path& directory = settings.directory;
  SeriesIndex shortened(directory, name, format, settings.title, count);  // first: no gap
  if (!is_directory(directory / name.folder())) return shortened;
  std::vector<fs::path> later;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory / name.folder())) {
    const fs::path file = name.folder() / entry.path().filename();
    const std::optional<Index> number = name.frame_of(file);
    if (!number || *number < count) continue;
    if ((file == name.frame(Format::kHdf5, *number)) == (format == Format::kHdf5))
      later.push_back(entry.path());
  }
  for (const fs::path& file : later) remove(file);
  return shortened;
}

}  // namespace

void cut_back(const SeriesSettings& settings, const SeriesName& name, Index count) {
  for (const Format format : kFormats) cut_back(settings, name, format, count);
}

Series::Series(Domain& domain, SeriesSettings settings, SeriesName name,
               const SeriesLength& earlier)
    : ranks_(domain.ranks()),
      settings_(std::move(settings)),
      name_(std::move(name)),
      length_(earlier),
      publisher_(domain.backend(), 0) {
  for (const Format format : settings_.formats) {
    const auto make_writer = format == Format::kHdf5 ? make_hdf5_writer : make_vtk_writer;
    writers_[format] = make_writer(domain, settings_.directory, name_);
  }
  ranks_.on_root([&] {
    for (const Format format : kFormats) {
      SeriesIndex index = cut_back(settings_, name_, format, earlier.count);
      if (writers_.contains(format)) indices_.emplace(format, std::move(index));
    }
  });
}

void Series::reserve(Index pieces, Index most_bytes) {
  for (const auto& [format, writer] : writers_)
    writer->reserve(pieces, most_bytes / std::ssize(writers_));
}

void Series::write(const OutputGrid& lattice, const FileMetadata& label,
                   std::span<const ArraySource> arrays) {
  const bool replaces = length_.has(label.time);
  const Index number = length_.with(label.time).count - 1;
  if (replaces) flush();
  publish((kMostPendingFrames - 1) * writers_.size());
  ranks_.on_root([&] {
    create_directories(settings_.directory / name_.folder());
    for (const Format format : kFormats) {  // an earlier job may have written other formats
      if (replaces && !writers_.contains(format)) cut_back(settings_, name_, format, number);
    }
  });
  for (const auto& [format, writer] : writers_) {
    pending_.push_back({format, number,
                        SeriesIndex::entry_for(name_, format, number, label.time, lattice, arrays),
                        writer->start({number, lattice, label, arrays})});
  }
  length_ = length_.with(label.time);
}

void Series::check_publications(bool wait) {
  while (!publications_.empty() && (wait || is_ready(publications_.front()))) {
    const WriteQueue::Done publication = publications_.front();
    publications_.pop_front();
    publication.get();
  }
}

void Series::publish(std::size_t most_left) {
  while (!pending_.empty()) {
    const bool must = pending_.size() > most_left;
    if (!must &&
        ranks_.allreduce(is_ready(pending_.front().frame.synced) ? 1 : 0, ReduceOp::kMin) == 0)
      return;
    // If it failed, those after it go too, so that the series has no gap.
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
