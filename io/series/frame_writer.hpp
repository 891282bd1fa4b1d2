// The interface of a writer of snapshots and views in one format. The formats are listed in
// output_format.hpp.
#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <memory>

#include "io/file/file_metadata.hpp"
#include "io/series/output_format.hpp"

namespace quench::io {

struct Frame : FileContents {
  const OutputFormat& format;
  std::filesystem::path path;  // the name that the frame gets once it is complete
  bool is_rectilinear;         // see SeriesSettings
};

// A frame that is being written in the background.
struct FrameInFlight {
  std::shared_future<void> written;  // ready once the operating system has this rank's values
  std::shared_future<void> synced;   // ready once the disk has them; holds any failure
  // Gives the frame its final name. Any thread of the root may call it, once all ranks have synced.
  std::function<void()> publish;
};

// Every method is collective.
class FrameWriter {
 public:
  virtual ~FrameWriter() = default;

  // Allocates host buffers for a frame of `pieces` staging buffers, using at most about
  // `max_bytes`.
  virtual void reserve(Index pieces, Index max_bytes) = 0;
  // Starts to write a frame, and returns once the values have left the device. The frame's
  // directory must exist.
  virtual FrameInFlight start(const Frame& frame) = 0;
};

std::unique_ptr<FrameWriter> make_hdf5_writer(Exchanger& exchanger);
std::unique_ptr<FrameWriter> make_vtk_writer(Exchanger& exchanger);

}  // namespace quench::io
