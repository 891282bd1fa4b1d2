#include "io/snapshot_index.hpp"

#include <fmt/format.h>

#include "io/run_directory.hpp"

namespace quench::io {
namespace {

constexpr std::string_view kHeader = R"(<?xml version="1.0" encoding="UTF-8"?>
<Xdmf Version="2.0">
  <Domain>
    <Grid Name="snapshots" GridType="Collection" CollectionType="Temporal">
)";

constexpr std::string_view kFooter = R"(    </Grid>
  </Domain>
</Xdmf>
)";

constexpr std::string_view kEntryOpening = "      <Grid Name=\"";
constexpr std::string_view kEntryClosing = "      </Grid>\n";

}  // namespace

SnapshotIndex::SnapshotIndex(std::filesystem::path path, Index count) : path_(std::move(path)) {
  if (!exists(path_)) return;
  const std::string text = read_whole(path_);
  for (std::size_t begin = text.find(kEntryOpening); begin != std::string::npos;) {
    const std::size_t closing = text.find(kEntryClosing, begin);
    if (closing == std::string::npos) break;
    const Index number = std::strtoll(&text[begin + kEntryOpening.size()], nullptr, 10);
    if (number < count)
      entries_[number] = text.substr(begin, closing + kEntryClosing.size() - begin);
    begin = text.find(kEntryOpening, closing);
  }
  unwritten_ = 1;
  flush();
}

// Always a 3D mesh, in z y x order: ParaView turns XDMF's 2D meshes into the wrong plane. The only
// text from the deck is the fields' names, which are identifiers.
std::string SnapshotIndex::describe(Index number, double time, const Lattice& lattice,
                                    std::span<const ArraySource> arrays) {
  const Grid& grid = lattice.grid;
  const Index3 points = lattice.points();
  const std::string shape = fmt::format("{} {} {}", points[2], points[1], points[0]);
  std::vector<double> origin;
  std::vector<double> spacing;
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    origin.push_back(grid.coordinate(axis, Index{0}));
    spacing.push_back(grid.spacing(axis) * static_cast<double>(lattice.stride));
  }
  std::string text =
      fmt::format(R"(      <Grid Name="{:06}" GridType="Uniform">
        <Time Value="{}"/>
        <Topology TopologyType="3DCoRectMesh" Dimensions="{}"/>
        <Geometry GeometryType="ORIGIN_DXDYDZ">
          <DataItem Format="XML" NumberType="Float" Precision="8" Dimensions="3">{}</DataItem>
          <DataItem Format="XML" NumberType="Float" Precision="8" Dimensions="3">{}</DataItem>
        </Geometry>
)",
                  number, time, shape, fmt::join(origin, " "), fmt::join(spacing, " "));
  for (const ArraySource& array : arrays) {
    if (array.type.complex) continue;  // XDMF has no such type
    text += fmt::format(R"(        <Attribute Name="{0}" AttributeType="Scalar" Center="Node">
          <DataItem Format="HDF" NumberType="Float" Precision="{1}" Dimensions="{2}">{3}:/{0}</DataItem>
        </Attribute>
)",
                        array.name, array.type.element_bytes(), shape, snapshot_file(number));
  }
  return text.append(kEntryClosing);
}

void SnapshotIndex::set(Index number, std::string description) {
  constexpr Index kEntriesPerDelay = 64;
  entries_[number] = std::move(description);
  if (++unwritten_ >= std::ssize(entries_) / kEntriesPerDelay) flush();
}

void SnapshotIndex::flush() {
  if (unwritten_ == 0) return;
  std::string text(kHeader);
  for (const auto& [number, entry] : entries_) text += entry;
  write_whole(path_, text.append(kFooter));
  unwritten_ = 0;
}

}  // namespace quench::io
