#include "io/series/index.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <ranges>

#include "io/file/files.hpp"
#include "io/file/version.hpp"
#include "io/series/xml.hpp"

namespace quench::io {
namespace {

struct Dialect {
  std::string_view header;  // takes the file format and the title
  std::string_view footer;
  std::string_view entry_opening;  // which the frame's number follows
  std::string_view entry_closing;
};

constexpr Dialect kXdmf{R"(<?xml version="1.0" encoding="UTF-8"?>
<Xdmf Version="2.0">
  <Domain>
    <Information Name="format" Value="{}"/>
    <Information Name="title" Value="{}"/>
    <Grid Name="snapshots" GridType="Collection" CollectionType="Temporal">
)",
                        "    </Grid>\n  </Domain>\n</Xdmf>\n", "      <Grid Name=\"",
                        "      </Grid>\n"};

constexpr Dialect kPvd{R"(<?xml version="1.0" encoding="UTF-8"?>
<VTKFile type="Collection" version="1.0" format="{}" title="{}">
  <Collection>
)",
                       "  </Collection>\n</VTKFile>\n", "    <!-- ", "/>\n"};

// Always a 3D mesh, in z y x order: ParaView turns XDMF's 2D meshes into the wrong plane. The
// names of fields and views are identifiers.
std::string xdmf_grid(const std::string& file, double time, const OutputGrid& lattice,
                      std::span<const ArraySource> arrays) {
  const auto slowest_first = [](const auto& values) {
    return fmt::format("{}", fmt::join(std::views::reverse(values), " "));
  };
  const std::string shape = slowest_first(lattice.points());
  std::string text =
      fmt::format(R"(" GridType="Uniform">
        <Time Value="{}"/>
        <Topology TopologyType="3DCoRectMesh" Dimensions="{}"/>
        <Geometry GeometryType="ORIGIN_DXDYDZ">
          <DataItem Format="XML" NumberType="Float" Precision="8" Dimensions="3">{}</DataItem>
          <DataItem Format="XML" NumberType="Float" Precision="8" Dimensions="3">{}</DataItem>
        </Geometry>
)",
                  time, shape, slowest_first(lattice.origin()), slowest_first(lattice.spacing()));
  for (const ArraySource& array : arrays) {
    if (array.type.complex) continue;  // XDMF has no such type
    text += fmt::format(R"(        <Attribute Name="{0}" AttributeType="Scalar" Center="Node">
          <DataItem Format="HDF" NumberType="Float" Precision="{1}" Dimensions="{2}">{3}:/{0}</DataItem>
        </Attribute>
)",
                        array.name, array.type.element_bytes(), shape, file);
  }
  return text;
}

constexpr std::string_view kShapeTag = "<Topology ";

// The first of that name in an XDMF entry; empty in any other.
std::string_view tag_in(std::string_view entry, std::string_view opening) {
  const std::size_t begin = std::min(entry.find(opening), entry.size());
  return entry.substr(begin, entry.find('\n', begin) - begin);
}

// ParaView keeps the first frame's shape for all, unless each is a collection of its own.
std::string as_collection(const std::string& entry) {
  return fmt::format(
      "    <Grid GridType=\"Collection\" CollectionType=\"Spatial\">{}\n{}    </Grid>\n",
      tag_in(entry, "<Time "), entry);
}

const Dialect& dialect_of(Format format) { return format == Format::kHdf5 ? kXdmf : kPvd; }

}  // namespace

SeriesIndex::SeriesIndex(const std::filesystem::path& directory, const SeriesName& name,
                         Format format, const std::string& title, Index count)
    : path_(directory / name.index(format)),
      format_(format),
      header_(
          fmt::format(fmt::runtime(dialect_of(format).header), kFileFormat, xml_escaped(title))) {
  read(count, [&](const std::string& entry) { shapes_.emplace(tag_in(entry, kShapeTag)); });
  rewrite(count);
}

std::string SeriesIndex::entry_for(const SeriesName& name, Format format, Index number, double time,
                                   const OutputGrid& lattice, std::span<const ArraySource> arrays) {
  const std::string file = name.folder().filename() / name.frame(format, number).filename();
  const std::string body =
      format == Format::kHdf5 ? xdmf_grid(file, time, lattice, arrays)
                              : fmt::format(R"( --> <DataSet timestep="{}" file="{}")", time, file);
  const Dialect& dialect = dialect_of(format);
  return fmt::format("{}{:06}{}{}", dialect.entry_opening, number, body, dialect.entry_closing);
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
  const Dialect& dialect = dialect_of(format_);
  std::ifstream file(path_, std::ios::binary);
  std::string entry;
  for (std::string line; std::getline(file, line);) {
    if (entry.empty() && !line.starts_with(dialect.entry_opening)) continue;
    entry.append(line).push_back('\n');
    if (!entry.ends_with(dialect.entry_closing)) continue;
    if (std::strtoll(&entry[dialect.entry_opening.size()], nullptr, 10) < count) visit(entry);
    entry.clear();
  }
  if (!file.is_open() || file.bad())
    throw std::system_error(errno, std::generic_category(), "cannot read " + path_.string());
}

// Keeps the entries of the first `count` frames, and adds the unwritten ones.
void SeriesIndex::rewrite(Index count) {
  if (shapes_.empty()) {  // ParaView cannot open a series of nothing
    remove(path_);
    return;
  }
  WholeFile file(path_);
  const auto add = [&](const std::string& entry) {
    file.add(shapes_.size() > 1 ? as_collection(entry) : entry);
  };
  file.add(header_);
  read(count, add);
  for (const auto& [number, entry] : unwritten_) add(entry);
  file.add(dialect_of(format_).footer);
  file.publish();
  unwritten_.clear();
}

}  // namespace quench::io
