#include "io/series/index.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <ranges>
#include <system_error>

#include "io/file/files.hpp"
#include "io/file/version.hpp"
#include "io/hdf5/field_layout.hpp"

namespace quench::io {
namespace {

// Escapes UTF-8 text for a quoted attribute. A character that XML cannot hold becomes a space.
std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
    if (escaped.ends_with("\uFFFE") || escaped.ends_with("\uFFFF")) {
      escaped.replace(escaped.size() - 3, 3, " ");
    }
  }
  return escaped;
}

template <class Values>
std::string slowest_first(const Values& values) {
  return fmt::format("{}", fmt::join(std::views::reverse(values), " "));
}

std::string xdmf_list(const char* format, Index count, const std::string& content) {
  return fmt::format(
      R"(          <DataItem Format="{}" NumberType="Float" Precision="8" Dimensions="{}">{}</DataItem>
)",
      format, count, content);
}

// The lists that place the points: the origin and the spacing, or the coordinates along each axis.
std::string xdmf_geometry(const std::string& file, const Frame& frame) {
  const OutputGrid& output_grid = frame.output_grid;
  if (!frame.is_rectilinear) {
    return xdmf_list("XML", kAxes, slowest_first(output_grid.origin())) +
           xdmf_list("XML", kAxes, slowest_first(output_grid.spacing()));
  }
  std::string text;
  for (int axis = 0; axis < kAxes; ++axis) {
    text += output_grid.axes() & axis_bit(axis)
                ? xdmf_list("HDF", output_grid.points()[axis], file + ":/" + kAxisNames[axis])
                : xdmf_list("XML", 1, fmt::format("{}", output_grid.coordinate(axis, 0)));
  }
  return text;
}

// The mesh is always 3D, in z y x order, because ParaView puts XDMF's 2D meshes in the wrong plane.
// The names of fields and views are identifiers, so they need no escaping.
std::string xdmf_grid(const std::string& file, const Frame& frame) {
  const std::string shape = slowest_first(frame.output_grid.points());
  std::string text =
      fmt::format(R"(" GridType="Uniform">
        <Time Value="{}"/>
        <Topology TopologyType="{}" Dimensions="{}"/>
        <Geometry GeometryType="{}">
{}        </Geometry>
)",
                  frame.metadata.time, frame.is_rectilinear ? "3DRectMesh" : "3DCoRectMesh", shape,
                  frame.is_rectilinear ? "VXVYVZ" : "ORIGIN_DXDYDZ", xdmf_geometry(file, frame));
  const std::optional<FirstAxis>& axis = frame.metadata.first_axis;
  for (Index i = 0; i < std::ssize(frame.arrays); ++i) {
    const ArraySource& array = frame.arrays[i];
    if (array.type.complex) continue;  // XDMF has no such type
    if (axis && i % axis->layers >= kMostNamedLayers) continue;
    text += fmt::format(R"(        <Attribute Name="{0}" AttributeType="Scalar" Center="Node">
          <DataItem Format="HDF" NumberType="Float" Precision="{1}" Dimensions="{2}">{3}:/{4}{0}</DataItem>
        </Attribute>
)",
                        array.name, array.type.element_bytes(), shape, file,
                        axis ? std::string(kLayerGroup) + "/" : "");
  }
  return text;
}

constexpr std::string_view kShapeTag = "<Topology ";

// The first tag in an entry that starts with `opening`, to the end of its line. Empty if there is
// none.
std::string_view tag_in(std::string_view entry, std::string_view opening) {
  const std::size_t begin = std::min(entry.find(opening), entry.size());
  return entry.substr(begin, entry.find('\n', begin) - begin);
}

// Wraps an XDMF entry in a collection of its own. ParaView would otherwise give all frames the
// shape of the first.
std::string as_collection(const std::string& entry) {
  return fmt::format(
      "    <Grid GridType=\"Collection\" CollectionType=\"Spatial\">{}\n{}    </Grid>\n",
      tag_in(entry, "<Time "), entry);
}

std::string pvd_data_set(const std::string& file, const Frame& frame) {
  return fmt::format(R"( --> <DataSet timestep="{}" file="{}")", frame.metadata.time, file);
}

}  // namespace

const IndexSyntax xdmf_index{.extension = ".xmf",
                             .header = R"(<?xml version="1.0" encoding="UTF-8"?>
<Xdmf Version="2.0">
  <Domain>
    <Information Name="format" Value="{}"/>
    <Information Name="title" Value="{}"/>
    <Grid Name="snapshots" GridType="Collection" CollectionType="Temporal">
)",
                             .footer = "    </Grid>\n  </Domain>\n</Xdmf>\n",
                             .entry_opening = "      <Grid Name=\"",
                             .entry_closing = "      </Grid>\n",
                             .entry_body = xdmf_grid};

const IndexSyntax pvd_index{.extension = ".pvd",
                            .header = R"(<?xml version="1.0" encoding="UTF-8"?>
<VTKFile type="Collection" version="1.0" format="{}" title="{}">
  <Collection>
)",
                            .footer = "  </Collection>\n</VTKFile>\n",
                            .entry_opening = "    <!-- ",
                            .entry_closing = "/>\n",
                            .entry_body = pvd_data_set};

SeriesIndex::SeriesIndex(std::filesystem::path path, const IndexSyntax& syntax,
                         const std::string& title, Index count)
    : path_(std::move(path)),
      syntax_(syntax),
      header_(fmt::format(fmt::runtime(syntax.header), kFileFormat, xml_escaped(title))) {
  read(count, [&](const std::string& entry) { shapes_.emplace(tag_in(entry, kShapeTag)); });
  rewrite(count);
}

std::string SeriesIndex::entry_for(Index number, const Frame& frame) {
  const IndexSyntax& syntax = frame.format.index;
  const std::string file = frame.path.parent_path().filename() / frame.path.filename();
  return fmt::format("{}{:06}{}{}", syntax.entry_opening, number, syntax.entry_body(file, frame),
                     syntax.entry_closing);
}

void SeriesIndex::set(Index number, std::string entry) {
  constexpr Index kEntriesPerDelay = 64;
  shapes_.emplace(tag_in(entry, kShapeTag));
  unwritten_[number] = std::move(entry);
  if (std::ssize(unwritten_) >= (number + 1) / kEntriesPerDelay) flush();
}

void SeriesIndex::flush() {
  if (!unwritten_.empty()) rewrite(unwritten_.begin()->first);
}

void SeriesIndex::read(Index count,
                       const std::function<void(const std::string& entry)>& visit) const {
  if (!exists(path_)) return;
  std::ifstream file(path_, std::ios::binary);
  std::string entry;
  for (std::string line; std::getline(file, line);) {
    if (entry.empty() && !line.starts_with(syntax_.entry_opening)) continue;
    entry.append(line).push_back('\n');
    if (!entry.ends_with(syntax_.entry_closing)) continue;
    if (std::strtoll(&entry[syntax_.entry_opening.size()], nullptr, 10) < count) visit(entry);
    entry.clear();
  }
  if (!file.is_open() || file.bad())
    throw std::system_error(errno, std::generic_category(), "cannot read " + path_.string());
}

// Keeps the entries of the first `count` frames, and adds the unwritten ones.
void SeriesIndex::rewrite(Index count) {
  if (shapes_.empty()) {  // ParaView cannot open an empty series
    remove(path_);
    return;
  }
  AtomicFile file(path_);
  const auto add = [&](const std::string& entry) {
    file.add(shapes_.size() > 1 ? as_collection(entry) : entry);
  };
  file.add(header_);
  read(count, add);
  for (const auto& [number, entry] : unwritten_) add(entry);
  file.add(syntax_.footer);
  file.publish();
  unwritten_.clear();
}

}  // namespace quench::io
