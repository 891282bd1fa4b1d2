// Writes the frames of a series in one format.
#pragma once

#include <future>

#include "io/file/file_metadata.hpp"
#include "io/file/output_grid.hpp"
#include "io/series/names.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::io {

struct Frame {
  Index number;
  const OutputGrid& lattice;
  const FileMetadata& label;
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
  virtual void reserve(Index pieces, Index most_bytes) = 0;
  // Returns once the values have left the device. The series' folder must exist.
  virtual FrameInFlight start(const Frame& frame) = 0;
};

std::unique_ptr<FrameWriter> make_hdf5_writer(Domain& domain, std::filesystem::path directory,
                                              SeriesName name);
std::unique_ptr<FrameWriter> make_vtk_writer(Domain& domain, std::filesystem::path directory,
                                             SeriesName name);

}  // namespace quench::io
