#include "io/snapshot_series.hpp"

#include <algorithm>
#include <utility>

#include "io/hdf5/field_file.hpp"
#include "io/run_directory.hpp"

namespace quench::io {
namespace {

constexpr std::size_t kMostPending = 8;

template <class Future>
bool is_ready(const Future& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// Short rows from several nodes, side by side in one file, would have a parallel file system
// passing locks back and forth. MPI-IO gathers them first.
bool needs_gathering(const Domain& domain) {
  const bool cuts_rows = domain.split().parts()[0] > 1 && domain.grid().dimensions > 1;
  return cuts_rows && domain.transport().spans_nodes();
}

}  // namespace

SnapshotSeries::SnapshotSeries(Domain& domain, std::filesystem::path directory,
                               const Lattice& lattice, const SeriesLength& earlier)
    : domain_(domain),
      directory_(std::move(directory)),
      lattice_(lattice),
      length_(earlier),
      in_background_(!needs_gathering(domain)),
      queue_(domain.backend(), std::ssize(domain.staging())) {
  domain.ranks().on_root([&] {
    index_.emplace(directory_ / kSnapshotIndex, earlier.count);  // first, so that it lists no gap
    for (const Index number : snapshot_numbers(directory_)) {
      if (number >= earlier.count) remove(directory_ / snapshot_file(number));
    }
  });
}

void SnapshotSeries::reserve(Index pieces, Index most_bytes) {
  const Index most = std::max(most_bytes / std::ssize(domain_.staging()), Index{2});
  // With two, the device fills one while the other is written.
  const Index buffers = pieces == 0 ? 0 : std::clamp(pieces, Index{2}, most);
  if (in_background_) domain_.ranks().agree([&] { queue_.reserve(buffers); });
}

SnapshotSeries::Pending SnapshotSeries::start_writing(Index number, const FileLabel& label,
                                                      std::span<const ArraySource> arrays) {
  const std::filesystem::path path = directory_ / snapshot_file(number);
  const LaidOutDraft draft = lay_out(domain_.ranks(), path, lattice_, label, arrays);
  std::shared_ptr<File> file;
  domain_.ranks().agree([&] { file = std::make_shared<File>(draft.path, File::Mode::kUpdate); });
  std::vector<WriteQueue::Done> writes;
  for (auto next_start = draft.starts.begin(); const ArraySource& array : arrays) {
    const Index start = *next_start++;
    for (const Block& piece : array.pieces) {
      writes.push_back(queue_.submit(
          [&](std::byte* values) { array.fetch(piece, values); },
          [file, lattice = lattice_, start, type = array.type, piece](const std::byte* values) {
            for_each_stretch(lattice, start, type, piece, values,
                             [&](Index offset, auto bytes) { file->write_at(offset, bytes); });
          }));
    }
  }
  const WriteQueue::Done written = queue_.submit([] {});
  // On a thread of its own, so that a slow disk does not hold up the next snapshot's buffers.
  auto sync = [file, writes = std::move(writes)] {
    for (const WriteQueue::Done& write : writes) write.get();
    file->sync();
  };
  return {number, SnapshotIndex::describe(number, label.time, lattice_, arrays), draft.on_root,
          written, std::async(std::launch::async, std::move(sync))};
}

void SnapshotSeries::write(const FileLabel& label, std::span<const ArraySource> arrays) {
  const Index number = length_.count - (has(label.time) ? 1 : 0);
  if (has(label.time)) flush();
  publish(kMostPending - 1);
  domain_.ranks().on_root(
      [&] { std::filesystem::create_directories(directory_ / kSnapshotFolder); });
  if (in_background_) {
    pending_.push_back(start_writing(number, label, arrays));
  } else {
    write_field_file(domain_, directory_ / snapshot_file(number), lattice_, label, arrays);
    domain_.ranks().on_root([&] {
      index_->set(number, SnapshotIndex::describe(number, label.time, lattice_, arrays));
    });
  }
  length_ = {number + 1, label.time};
}

void SnapshotSeries::check_publications(bool wait) {
  while (!publications_.empty() && (wait || is_ready(publications_.front()))) {
    const WriteQueue::Done publication = publications_.front();
    publications_.pop_front();
    publication.get();
  }
}

void SnapshotSeries::publish(std::size_t most_left) {
  const Communicator& ranks = domain_.ranks();
  while (!pending_.empty()) {
    const bool must = pending_.size() > most_left;
    if (!must && ranks.fold(is_ready(pending_.front().synced) ? 1 : 0, Fold::kMin) == 0) return;
    // If it failed, those after it go too, so that the series has no gap.
    std::deque<Pending> held = std::exchange(pending_, {});
    ranks.agree([&] {
      held.front().synced.get();
      check_publications(false);
    });
    if (const Pending& done = held.front(); done.draft) {
      publications_.push_back(queue_.submit(
          [this, draft = done.draft, number = done.number, description = done.description] {
            draft->publish();
            index_->set(number, description);
          }));
    }
    held.pop_front();
    pending_ = std::move(held);
  }
}

void SnapshotSeries::await_writes() {
  if (!pending_.empty()) pending_.back().written.wait();
  domain_.ranks().barrier();
}

void SnapshotSeries::flush() {
  publish(0);
  domain_.ranks().on_root([&] {
    check_publications(true);
    index_->flush();
    if (exists(directory_ / kSnapshotFolder)) sync_path(directory_ / kSnapshotFolder);
  });
}

}  // namespace quench::io
