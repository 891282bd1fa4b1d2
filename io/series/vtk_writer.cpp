// Writes each frame as VTK image data. Each rank's device fills a buffer for each piece, and a
// thread compresses that and writes it as a .vti file. The root lists the pieces in a .pvti file.
// A rectilinear frame has .vtr and .pvtr files instead.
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

std::string field_data(const std::string& name, const std::vector<double>& values) {
  return fmt::format(
      R"(      <DataArray type="Float64" Name="{}" NumberOfTuples="{}" format="ascii">{}</DataArray>
)",
      name, values.size(), fmt::join(values, " "));
}

// The time, and the points and faces of each graded axis, so that a reader need open no piece.
std::string field_data_of(const Frame& frame) {
  std::string text = field_data("TimeValue", {frame.metadata.time});
  for (const int axis : axes_in(frame.output_grid.axes())) {
    if (!frame.output_grid.grid.grading[axis]) continue;
    const std::string name = kAxisNames[axis];
    text += field_data(name, frame.output_grid.coordinates(axis)) +
            field_data(name + kFacesSuffix, frame.output_grid.faces(axis));
  }
  return text;
}

// The text of the .pvti or .pvtr file. VTK's own writer of such files would have to control the
// ranks. All names are identifiers, so they need no escaping.
std::string print_list_of_pieces(const Frame& frame, std::span<const vtk::Piece> pieces) {
  const OutputGrid& output_grid = frame.output_grid;
  const char* const kind = frame.is_rectilinear ? "PRectilinearGrid" : "PImageData";
  std::string axes;
  for (const int axis : axes_in(output_grid.axes())) axes += kAxisNames[axis];
  const std::string geometry = output_grid.grid.geometry == Geometry::kCartesian
                                   ? ""
                                   : fmt::format(" geometry=\"{}\"", output_grid.geometry_name());
  std::string text = fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8"?>
<VTKFile type="{}" version="1.0" format="{}" step="{}" stage="{}" axes="{}" view="{}"{}>
  <{} WholeExtent="{}" GhostLevel="0" Origin="{}" Spacing="{}">
    <FieldData>
{}    </FieldData>
    <PPointData Scalars="{}">
)",
      kind, frame.metadata.format, frame.metadata.step, frame.metadata.stage, axes,
      frame.metadata.view, geometry, kind, extent_of({.count = output_grid.points()}),
      fmt::join(output_grid.origin(), " "), fmt::join(output_grid.spacing(), " "),
      field_data_of(frame), frame.arrays.front().name);
  for (const ArraySource& array : frame.arrays) {
    text +=
        fmt::format("      <PDataArray type=\"Float{}\" Name=\"{}\" NumberOfComponents=\"{}\"/>\n",
                    array.type.precision == Precision::kDouble ? 64 : 32, array.name,
                    array.type.complex ? 2 : 1);
  }
  text += "    </PPointData>\n";
  if (frame.is_rectilinear) {
    text += "    <PCoordinates>\n";
    for (const char* name : kAxisNames)
      text += fmt::format("      <PDataArray type=\"Float64\" Name=\"{}\"/>\n", name);
    text += "    </PCoordinates>\n";
  }
  for (Index i = 0; i < std::ssize(pieces); ++i) {
    text += fmt::format("    <Piece Extent=\"{}\" Source=\"{}\"/>\n", extent_of(pieces[i].box),
                        piece_file(frame.format, frame.path, i).filename().string());
  }
  return text + fmt::format("  </{}>\n</VTKFile>\n", kind);
}

vtk::Image image_without_arrays(const Frame& frame, const Block& box) {
  const OutputGrid& output_grid = frame.output_grid;
  vtk::Image image{box, output_grid.origin(), output_grid.spacing(), frame.metadata.time};
  for (int axis = 0; axis < kAxes && frame.is_rectilinear; ++axis) {
    for (Index i = 0; i < box.count[axis]; ++i)
      image.coordinates[axis].push_back(output_grid.coordinate(axis, box.first[axis] + i));
  }
  return image;
}

// Deletes what is left of a frame that one of `count` pieces has replaced. It may have had more
// pieces, or the other kind of mesh.
void remove_replaced_files(const OutputFormat& format, const std::filesystem::path& frame,
                           Index count) {
  for (const std::string_view extension :
       {format.frame_extension, format.rectilinear_frame_extension}) {
    const std::filesystem::path old = std::filesystem::path(frame).replace_extension(extension);
    if (old != frame) remove(old);
    for (Index stale = old == frame ? count : 0; remove(piece_file(format, old, stale));) ++stale;
  }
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
    const vtk::Image empty = image_without_arrays(frame, box);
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
                    text = print_list_of_pieces(frame, pieces)] {
      write_atomically(path, text);
      remove_replaced_files(format, path, count);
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
