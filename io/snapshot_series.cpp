#include "io/snapshot_series.hpp"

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

}  // namespace

SnapshotSeries::SnapshotSeries(Communicator ranks, std::filesystem::path directory,
                               const Lattice& lattice)
    : ranks_(std::move(ranks)), directory_(std::move(directory)), lattice_(lattice) {}

// Always a 3D mesh, in z y x order: ParaView turns XDMF's 2D meshes into the wrong plane. The only
// text from the deck is the fields' names, which are identifiers.
std::string SnapshotSeries::describe(Index number, double time,
                                     std::span<const ArraySource> arrays) const {
  const Grid& grid = lattice_.grid;
  const Index3 points = lattice_.points();
  const std::string shape = fmt::format("{} {} {}", points[2], points[1], points[0]);
  std::vector<double> origin;
  std::vector<double> spacing;
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    origin.push_back(grid.coordinate(axis, Index{0}));
    spacing.push_back(grid.spacing(axis) * static_cast<double>(lattice_.stride));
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
  return text + "      </Grid>\n";
}

void SnapshotSeries::write(const FileLabel& label, std::span<const ArraySource> arrays) {
  const bool replacing = has(label.time);
  if (!replacing) ++count_;
  last_time_ = label.time;
  if (count_ == 1)
    ranks_.on_root([&] { std::filesystem::create_directories(directory_ / kSnapshotFolder); });
  write_field_file(ranks_, directory_ / snapshot_file(count_ - 1), lattice_, label, arrays);

  // Only the end of the index is rewritten, so a long series costs linear time.
  ranks_.on_root([&] {
    if (!index_) {
      index_.emplace(directory_ / kSnapshotIndex).write(kHeader);
      end_of_entries_ = index_->position();
    }
    if (!replacing) last_entry_ = end_of_entries_;
    const std::string entry = describe(count_ - 1, label.time, arrays);
    index_->cut_back(last_entry_);
    index_->write(entry + std::string(kFooter));
    end_of_entries_ = last_entry_ + std::ssize(entry);
  });
}

}  // namespace quench::io
