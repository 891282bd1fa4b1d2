// The snapshots of a run, written while it goes on. HDF5 and MPI stay on the calling thread: they
// lay a file out, each rank's own thread writes its pieces to their bytes, and once every rank has
// synced them, the root gives the file its name and lists it in the index.
#pragma once

#include "io/files.hpp"
#include "io/snapshot_index.hpp"
#include "io/summary.hpp"
#include "io/write_queue.hpp"

namespace quench::io {

// Everything is collective. A failed write on any rank comes out of a later call, on all ranks.
class SnapshotSeries {
 public:
  // Goes on after `earlier`, and deletes any snapshots beyond that.
  SnapshotSeries(Domain& domain, std::filesystem::path directory, const Lattice& lattice,
                 const SeriesLength& earlier);

  [[nodiscard]] const SeriesLength& length() const { return length_; }
  [[nodiscard]] bool has(double time) const {
    return length_.count > 0 && length_.last_time == time;
  }

  // Makes room for a snapshot of so many pieces, within a bound on the host's memory.
  void reserve(Index pieces, Index most_bytes);

  // Returns once the values have left the device. Replaces the last snapshot if that has the same
  // time.
  void write(const FileLabel& label, std::span<const ArraySource> arrays);

  // Publishes the snapshots that are done, without waiting.
  void collect() { publish(pending_.size()); }
  // Waits until the system has all the values.
  void await_writes();
  // Waits until every snapshot and the index are on the disk.
  void flush();

 private:
  struct Pending {
    Index number;
    std::string description;
    std::shared_ptr<Draft> draft;  // on the root
    WriteQueue::Done written;
    std::future<void> synced;
  };

  Pending start_writing(Index number, const FileLabel& label, std::span<const ArraySource> arrays);
  // Waits until no more than that many are left.
  void publish(std::size_t most_left);
  void check_publications(bool wait);

  Domain& domain_;
  std::filesystem::path directory_;
  Lattice lattice_;
  SeriesLength length_;
  bool in_background_;
  std::optional<SnapshotIndex> index_;  // on the root, for the queue's thread
  WriteQueue queue_;
  std::deque<Pending> pending_;
  std::deque<WriteQueue::Done> publications_;
};

}  // namespace quench::io
