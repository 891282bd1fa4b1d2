// Writes each frame as one HDF5 file. HDF5 and MPI lay the file out on the calling thread, and then
// a background thread of each rank writes its pieces at their offsets.
#include <algorithm>

#include "io/hdf5/field_file.hpp"
#include "io/series/buffer_ring.hpp"
#include "io/series/frame_writer.hpp"
#include "io/series/write_queue.hpp"

namespace quench::io {
namespace {

// Whether the ranks must write through MPI-IO, which gathers short rows first. If several nodes
// wrote such rows side by side, a parallel file system would pass locks back and forth.
bool needs_gathering(const Exchanger& exchanger) {
  const bool cuts_rows =
      exchanger.mesh().split().process_grid()[0] > 1 && exchanger.mesh().grid().dimensions > 1;
  return cuts_rows && exchanger.transport().spans_nodes();
}

class Hdf5Writer final : public FrameWriter {
 public:
  explicit Hdf5Writer(Exchanger& exchanger)
      : exchanger_(exchanger),
        buffer_bytes_(std::ssize(exchanger.staging())),
        buffers_(exchanger.backend()) {}

  void reserve(Index pieces, Index max_bytes) override {
    const Index most = std::max(max_bytes / buffer_bytes_, Index{2});
    // With two buffers, the device fills one while the other is written.
    const Index count = pieces == 0 ? 0 : std::clamp(pieces, Index{2}, most);
    if (!needs_gathering(exchanger_))
      exchanger_.ranks().run_or_fail_together([&] { buffers_.reserve(count, buffer_bytes_); });
  }

  FrameInFlight start(const Frame& frame) override {
    if (!needs_gathering(exchanger_)) return start_in_background(frame);
    write_field_file(exchanger_, frame.path, frame);
    const WriteQueue::Done done = queue_.submit([] {});
    return {done, done, [] {}};
  }

 private:
  FrameInFlight start_in_background(const Frame& frame) {
    const LaidOutFile temp_file = lay_out(exchanger_.ranks(), frame.path, frame);
    std::shared_ptr<File> file;
    exchanger_.ranks().run_or_fail_together(
        [&] { file = std::make_shared<File>(temp_file.path, File::Mode::kUpdate); });
    std::vector<WriteQueue::Done> writes;
    for (auto next_start = temp_file.starts.begin(); const ArraySource& array : frame.arrays) {
      const Index start = *next_start++;
      for (const Block& piece : array.pieces) {
        BufferRing::Slot& slot = buffers_.acquire(buffer_bytes_);
        array.fetch(piece, slot.memory.get());
        slot.emptied = queue_.submit(
            [=, output_grid = frame.output_grid, type = array.type, values = slot.memory.get()] {
              for_each_extent(output_grid, start, type, piece, values,
                              [&](Index offset, auto bytes) { file->write_at(offset, bytes); });
            });
        writes.push_back(slot.emptied);
      }
    }
    // The sync has a thread of its own, so that a slow disk does not hold up the next frame's
    // buffers.
    auto sync = [file, writes = std::move(writes)] {
      for (const WriteQueue::Done& write : writes) write.get();
      file->sync();
    };
    return {queue_.submit([] {}), std::async(std::launch::async, std::move(sync)),
            [on_root = temp_file.on_root] { on_root->publish(); }};
  }

  Exchanger& exchanger_;
  Index buffer_bytes_;
  BufferRing buffers_;
  WriteQueue queue_;
};

}  // namespace

std::unique_ptr<FrameWriter> make_hdf5_writer(Exchanger& exchanger) {
  return std::make_unique<Hdf5Writer>(exchanger);
}

}  // namespace quench::io
