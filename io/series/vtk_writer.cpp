// Each rank compresses its pieces and writes them as .vti files, on a thread for each. The root
// lists them in a .pvti file.
#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "io/files.hpp"
#include "io/series/frame_writer.hpp"
#include "io/version.hpp"
#include "io/vtk/pieces.hpp"

namespace quench::io {
namespace {

namespace fs = std::filesystem;

constexpr Index kChunksInPiece = 8;
constexpr Index kCopiesWhileEncoding = 4;  // the values, and VTK's stream and strings
constexpr Index kMostThreads = 16;

std::string extent_of(const Block& box) {
  std::vector<Index> ends;
  for (int axis = 0; axis < kAxes; ++axis)
    ends.insert(ends.end(), {box.first[axis], box.first[axis] + box.count[axis] - 1});
  return fmt::format("{}", fmt::join(ends, " "));
}

// VTK's own writer of this file wants to run the ranks itself. All names are identifiers.
std::string print_pvti(const SeriesName& name, const Frame& frame,
                       std::span<const vtk::Piece> pieces) {
  const Lattice& lattice = frame.lattice;
  std::string axes;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (lattice.axes() & axis_bit(axis)) axes += kAxisNames[axis];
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
      kFileFormat, frame.label.step, frame.label.stage, axes, frame.label.view,
      extent_of({.count = lattice.points()}), fmt::join(lattice.origin(), " "),
      fmt::join(lattice.spacing(), " "), frame.label.time, frame.arrays.front().name);
  for (const ArraySource& array : frame.arrays) {
    text +=
        fmt::format("      <PDataArray type=\"Float{}\" Name=\"{}\" NumberOfComponents=\"{}\"/>\n",
                    array.type.precision == Precision::kDouble ? 64 : 32, array.name,
                    array.type.complex ? 2 : 1);
  }
  text += "    </PPointData>\n";
  for (Index i = 0; i < std::ssize(pieces); ++i) {
    text += fmt::format("    <Piece Extent=\"{}\" Source=\"{}\"/>\n", extent_of(pieces[i].box),
                        name.piece(frame.number, i).filename().string());
  }
  return text + "  </PImageData>\n</VTKFile>\n";
}

class VtkWriter final : public FrameWriter {
 public:
  VtkWriter(Domain& domain, fs::path directory, SeriesName name)
      : domain_(domain), directory_(std::move(directory)), name_(std::move(name)) {}

  void reserve(Index /*pieces*/, Index most_bytes) override {
    threads_ =
        std::clamp(most_bytes / (kCopiesWhileEncoding * piece_bytes()), Index{1}, kMostThreads);
  }

  FrameInFlight start(const Frame& frame) override {
    std::vector<vtk::PieceReader> readers;
    Index bytes_per_point = 0;
    for (const ArraySource& array : frame.arrays) {
      readers.emplace_back(domain_, frame.lattice, array);
      bytes_per_point += array.type.element_bytes();
    }
    const std::vector<vtk::Piece> pieces =
        vtk::cut_into_pieces(domain_.split(), frame.lattice, piece_bytes() / bytes_per_point);
    std::vector<Write> writes;
    for (Index i = 0; i < std::ssize(pieces); ++i) {
      if (pieces[i].rank != domain_.ranks().rank()) continue;
      vtk::Image image{pieces[i].box, frame.lattice.origin(), frame.lattice.spacing(),
                       frame.label.time};
      for (vtk::PieceReader& reader : readers) image.arrays.push_back(reader.read(image.box));
      writes.push_back(start_piece(directory_ / name_.piece(frame.number, i), std::move(image)));
    }
    return in_flight(frame, pieces, std::move(writes));
  }

 private:
  struct Write {
    std::shared_ptr<Draft> draft;
    std::shared_future<void> done;
  };

  [[nodiscard]] Index piece_bytes() const {
    return kChunksInPiece * domain_.transport().chunk_bytes();
  }

  Write start_piece(const fs::path& path, vtk::Image image) {
    for (; std::ssize(busy_) >= threads_; busy_.pop_front()) busy_.front().wait();
    auto draft = std::make_shared<Draft>(path);
    auto write = [path = draft->path(), image = std::move(image)]() mutable {
      File(path, File::Mode::kAppend).append(vtk::encode(std::move(image)));
    };
    return {std::move(draft), busy_.emplace_back(std::async(std::launch::async, std::move(write)))};
  }

  [[nodiscard]] FrameInFlight in_flight(const Frame& frame, std::span<const vtk::Piece> pieces,
                                        std::vector<Write> writes) const {
    const std::shared_future<void> written = std::async(std::launch::async, [writes] {
      for (const Write& write : writes) write.done.wait();
    });
    auto sync = [writes = std::move(writes)] {
      for (const Write& write : writes) {
        write.done.get();
        sync_path(write.draft->path());
        write.draft->publish();
      }
    };
    auto publish = [directory = directory_, name = name_, number = frame.number,
                    count = std::ssize(pieces), text = print_pvti(name_, frame, pieces)] {
      write_whole(directory / name.frame(Format::kVtk, number), text);
      // A frame that this one replaces may have had more pieces.
      for (Index stale = count; remove(directory / name.piece(number, stale));) ++stale;
    };
    return {written, std::async(std::launch::async, std::move(sync)), std::move(publish)};
  }

  Domain& domain_;
  fs::path directory_;
  SeriesName name_;
  Index threads_ = 1;
  std::deque<std::shared_future<void>> busy_;
};

}  // namespace

std::unique_ptr<FrameWriter> make_vtk_writer(Domain& domain, fs::path directory, SeriesName name) {
  return std::make_unique<VtkWriter>(domain, std::move(directory), std::move(name));
}

}  // namespace quench::io
