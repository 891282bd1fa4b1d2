// Writes each frame as VTK image data. Each rank's device fills a buffer for each piece, and a
// thread compresses that and writes it as a .vti file. The root lists the pieces in a .pvti file.
#include <fmt/ranges.h>

#include <algorithm>

#include "io/file/files.hpp"
#include "io/file/version.hpp"
#include "io/series/buffer_ring.hpp"
#include "io/series/frame_writer.hpp"
#include "io/series/names.hpp"
#include "io/vtk/pieces.hpp"

namespace quench::io {
namespace {

constexpr Index kChunksInPiece = 8;
constexpr Index kCopiesWhileEncoding = 5;  // the buffer, the piece, and VTK's stream and strings
constexpr Index kMaxThreads = 16;

std::string extent_of(const Block& box) {
  std::vector<Index> ends;
  for (int axis = 0; axis < kAxes; ++axis)
    ends.insert(ends.end(), {box.first[axis], box.first[axis] + box.count[axis] - 1});
  return fmt::format("{}", fmt::join(ends, " "));
}

// The text of the .pvti file. VTK's own writer of such files would have to control the ranks. All
// names are identifiers, so they need no escaping.
std::string print_pvti(const Frame& frame, std::span<const vtk::Piece> pieces) {
  const OutputGrid& output_grid = frame.output_grid;
  std::string axes;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (output_grid.axes() & axis_bit(axis)) axes += kAxisNames[axis];
  }
  std::string text = fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8"?>
<VTKFile type="PImageData" version="1.0" format="{}" step="{}" stage="{}" axes="{}" view="{}">
  <PImageData WholeExtent="{}" GhostLevel="0" Origin="{}" Spacing="{}">
    <FieldData>
      <DataArray type="Float64" Name="TimeValue" NumberOfTuples="1" format="ascii">{}</DataArray>
    </FieldData>
    <PPointData Scalars="{}">
)",
      kFileFormat, frame.metadata.step, frame.metadata.stage, axes, frame.metadata.view,
      extent_of({.count = output_grid.points()}), fmt::join(output_grid.origin(), " "),
      fmt::join(output_grid.spacing(), " "), frame.metadata.time, frame.arrays.front().name);
  for (const ArraySource& array : frame.arrays) {
    text +=
        fmt::format("      <PDataArray type=\"Float{}\" Name=\"{}\" NumberOfComponents=\"{}\"/>\n",
                    array.type.precision == Precision::kDouble ? 64 : 32, array.name,
                    array.type.complex ? 2 : 1);
  }
  text += "    </PPointData>\n";
  for (Index i = 0; i < std::ssize(pieces); ++i) {
    text += fmt::format("    <Piece Extent=\"{}\" Source=\"{}\"/>\n", extent_of(pieces[i].box),
                        piece_file(frame.format, frame.path, i).filename().string());
  }
  return text + "  </PImageData>\n</VTKFile>\n";
}

class VtkWriter final : public FrameWriter {
 public:
  explicit VtkWriter(Exchanger& exchanger) : exchanger_(exchanger), buffers_(exchanger.backend()) {}

  void reserve(Index pieces, Index max_bytes) override {
    const Index frame_bytes = pieces * std::ssize(exchanger_.staging());
    const Index most =
        std::clamp(max_bytes / (kCopiesWhileEncoding * piece_bytes()), Index{1}, kMaxThreads);
    // Pieces are made by halving, so there may be twice as many as their size limit suggests.
    const Index count = std::min(2 * ceil_div(frame_bytes, piece_bytes()), most);
    exchanger_.ranks().run_or_fail_together(
        [&] { buffers_.reserve(count, std::min(frame_bytes, piece_bytes())); });
  }

  FrameInFlight start(const Frame& frame) override {
    const auto assemblers = std::make_shared<Assemblers>();
    Index bytes_per_point = 0;
    for (const ArraySource& array : frame.arrays) {
      assemblers->emplace_back(exchanger_, frame.output_grid, array);
      bytes_per_point += array.type.element_bytes();
    }
    const std::vector<vtk::Piece> pieces = vtk::cut_into_pieces(
        exchanger_.mesh().split(), frame.output_grid, piece_bytes() / bytes_per_point);
    std::vector<Write> writes;
    for (Index i = 0; i < std::ssize(pieces); ++i) {
      if (pieces[i].rank != exchanger_.ranks().rank()) continue;
      writes.push_back(start_piece(frame, i, pieces[i].box, assemblers));
    }
    return in_flight(frame, pieces, std::move(writes));
  }

 private:
  using Assemblers = std::vector<vtk::PieceAssembler>;

  struct Write {
    std::shared_ptr<TempFile> temp_file;
    std::shared_future<void> done;
  };

  [[nodiscard]] Index piece_bytes() const {
    return kChunksInPiece * exchanger_.transport().chunk_bytes();
  }

  Write start_piece(const Frame& frame, Index number, const Block& box,
                    const std::shared_ptr<const Assemblers>& assemblers) {
    constexpr Index kAlignment = 16;
    const Block own = assemblers->front().own_part(box);
    std::vector<Index> starts{0};
    for (const ArraySource& array : frame.arrays)
      starts.push_back(starts.back() +
                       kAlignment * ceil_div(array.type.bytes(own.count), kAlignment));
    BufferRing::Slot& slot = buffers_.acquire(starts.back());
    for (std::size_t i = 0; i < frame.arrays.size(); ++i)
      frame.arrays[i].fetch(frame.output_grid.piece_at(own), slot.memory.get() + starts[i]);

    auto temp_file = std::make_shared<TempFile>(piece_file(frame.format, frame.path, number));
    const vtk::Image empty{box, frame.output_grid.origin(), frame.output_grid.spacing(),
                           frame.metadata.time};
    slot.emptied =
        std::async(std::launch::async, [=, path = temp_file->path(), values = slot.memory.get()] {
          vtk::Image image = empty;
          for (std::size_t i = 0; i < assemblers->size(); ++i)
            image.arrays.push_back((*assemblers)[i].assemble(box, values + starts[i]));
          File file(path, File::Mode::kAppend);
          file.append(vtk::encode(std::move(image)));
          file.close();
        });
    return {std::move(temp_file), slot.emptied};
  }

  static FrameInFlight in_flight(const Frame& frame, std::span<const vtk::Piece> pieces,
                                 std::vector<Write> writes) {
    const std::shared_future<void> written = std::async(std::launch::async, [writes] {
      for (const Write& write : writes) write.done.wait();
    });
    auto sync = [writes = std::move(writes)] {
      for (const Write& write : writes) {
        write.done.get();
        sync_path(write.temp_file->path());
        write.temp_file->publish();
      }
    };
    auto publish = [&format = frame.format, path = frame.path, count = std::ssize(pieces),
                    text = print_pvti(frame, pieces)] {
      write_atomically(path, text);
      // A frame that this one replaces may have had more pieces.
      for (Index stale = count; remove(piece_file(format, path, stale));) ++stale;
    };
    return {written, std::async(std::launch::async, std::move(sync)), std::move(publish)};
  }

  Exchanger& exchanger_;
  BufferRing buffers_;
};

}  // namespace

std::unique_ptr<FrameWriter> make_vtk_writer(Exchanger& exchanger) {
  return std::make_unique<VtkWriter>(exchanger);
}

}  // namespace quench::io
