// The snapshots of a run, or the frames of a view, written while it goes on. Once every rank has
// synced its part of a frame, the root gives the frame its name and lists it in the index.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <string>

#include "io/file/summary.hpp"
#include "io/series/frame_writer.hpp"
#include "io/series/index.hpp"
#include "io/series/names.hpp"
#include "io/series/write_queue.hpp"

namespace quench::io {

struct SeriesSettings {
  std::filesystem::path directory;  // of the run
  FormatSet formats;
  std::string title;
};

// Deletes all but the first `count` frames, in every format. For one rank to call.
void truncate_series(const SeriesSettings& settings, const SeriesName& name, Index count);

// Everything is collective. A failed write on any rank comes out of a later call, on all ranks.
class Series {
 public:
  // Goes on after `earlier`, and deletes any frames beyond that.
  Series(Domain& domain, SeriesSettings settings, SeriesName name, const SeriesLength& earlier);

  [[nodiscard]] const SeriesLength& length() const { return length_; }

  // Makes room for a frame of so many pieces, within a bound on the host's memory.
  void reserve(Index pieces, Index max_bytes);

  // Returns once the values have left the device. Replaces the last frame if that has the same
  // time.
  void write(const OutputGrid& output_grid, const FileMetadata& metadata,
             std::span<const ArraySource> arrays);

  // Publishes the frames that are done, without waiting.
  void collect() { publish(pending_.size()); }
  // Waits until the system has all the values.
  void await_writes();
  // Waits until every frame and the indices are on the disk.
  void flush();

 private:
  struct Pending {
    const OutputFormat* format;
    Index number;
    std::string entry;
    FrameInFlight frame;
  };

  // Waits until no more than that many are left.
  void publish(std::size_t max_pending);
  void check_publications(bool wait);

  const Communicator& ranks_;
  SeriesSettings settings_;
  SeriesName name_;
  SeriesLength length_;
  std::map<const OutputFormat*, std::unique_ptr<FrameWriter>> writers_;
  std::map<const OutputFormat*, SeriesIndex> indices_;  // on the root, for the publisher's thread
  WriteQueue publisher_;
  std::deque<Pending> pending_;
  std::deque<WriteQueue::Done> publications_;
};

}  // namespace quench::io
