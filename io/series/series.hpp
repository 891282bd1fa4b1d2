// A series is the snapshots of a run or the frames of a view, written in the background while the
// run goes on. Once every rank has synced its share of a frame, the root publishes the frame: it
// gives the file its final name and lists it in the index.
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
  std::filesystem::path directory;  // the run directory
  FormatSet formats;
  std::string title;
  // Whether VTK and XDMF get a list of coordinates along each axis, as a graded one needs. The
  // choice holds for a whole series, because ParaView cannot follow a change of the kind of mesh.
  bool is_rectilinear = false;
};

// Deletes all but the first `count` frames, in every format. Only one rank may call it.
void truncate_series(const SeriesSettings& settings, const SeriesName& name, Index count);

// Every method is collective. If a write fails on any rank, a later call throws on all ranks.
class Series {
 public:
  // Continues after the frames that `earlier` counts, and deletes any beyond them.
  Series(Exchanger& exchanger, SeriesSettings settings, SeriesName name,
         const SeriesLength& earlier);

  [[nodiscard]] const SeriesLength& length() const { return length_; }

  // Allocates host buffers for a frame of `pieces` staging buffers, using at most about
  // `max_bytes`.
  void reserve(Index pieces, Index max_bytes);

  // Starts to write a frame, and returns once the values have left the device. The frame replaces
  // the last one if their times are equal.
  void write(const OutputGrid& output_grid, const FileMetadata& metadata,
             std::span<const ArraySource> arrays);

  // Publishes the frames that are done, without waiting.
  void collect() { publish(pending_.size()); }
  // Waits until the operating system has all the values, though the disk may not.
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

  // Publishes the frames that are done, and waits for others until at most `max_pending` are left.
  void publish(std::size_t max_pending);
  void check_publications(bool wait);

  const Communicator& ranks_;
  SeriesSettings settings_;
  SeriesName name_;
  SeriesLength length_;
  std::map<const OutputFormat*, std::unique_ptr<FrameWriter>> writers_;
  std::map<const OutputFormat*, SeriesIndex> indices_;  // only on the root
  WriteQueue publisher_;
  std::deque<Pending> pending_;
  std::deque<WriteQueue::Done> publications_;
};

}  // namespace quench::io
