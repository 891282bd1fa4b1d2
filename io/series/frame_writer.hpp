// Writes the frames of a series in one format.
#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <span>

#include "io/file/file_metadata.hpp"
#include "io/file/output_grid.hpp"
#include "io/series/output_format.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::io {

struct Frame {
  const OutputFormat& format;
  std::filesystem::path path;  // the name that the frame gets once it is complete
  const OutputGrid& output_grid;
  const FileMetadata& metadata;
  std::span<const ArraySource> arrays;
};

// A frame on its way to the disk.
struct FrameInFlight {
  std::shared_future<void> written;  // the system has this rank's values
  std::shared_future<void> synced;   // the disk has them; or this holds the failure
  // Gives the frame its name. For any thread of the root, once all ranks have synced.
  std::function<void()> publish;
};

// Everything is collective.
class FrameWriter {
 public:
  virtual ~FrameWriter() = default;

  // Makes room for a frame of so many pieces, within a bound on the host's memory.
  virtual void reserve(Index pieces, Index max_bytes) = 0;
  // Returns once the values have left the device. The series' folder must exist.
  virtual FrameInFlight start(const Frame& frame) = 0;
};

std::unique_ptr<FrameWriter> make_hdf5_writer(Domain& domain);
std::unique_ptr<FrameWriter> make_vtk_writer(Domain& domain);

}  // namespace quench::io
