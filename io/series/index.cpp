#include "io/series/index.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "io/files.hpp"
#include "io/series/xml.hpp"
#include "io/version.hpp"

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
std::string xdmf_grid(const std::string& file, double time, const Lattice& lattice,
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
      header_(
          fmt::format(fmt::runtime(dialect_of(format).header), kFileFormat, xml_escaped(title))),
      footer_(dialect_of(format).footer) {
  if (!exists(path_)) return;
  const std::string_view opening = dialect_of(format).entry_opening;
  const std::string_view closing = dialect_of(format).entry_closing;
  const std::string text = read_whole(path_);
  for (std::size_t begin = text.find(opening); begin != std::string::npos;) {
    const std::size_t end = text.find(closing, begin);
    if (end == std::string::npos) break;
    const Index number = std::strtoll(&text[begin + opening.size()], nullptr, 10);
    if (number < count) entries_[number] = text.substr(begin, end + closing.size() - begin);
    begin = text.find(opening, end);
  }
  unwritten_ = 1;
  flush();
}

std::string SeriesIndex::entry_for(const SeriesName& name, Format format, Index number, double time,
                                   const Lattice& lattice, std::span<const ArraySource> arrays) {
  const std::string file = name.folder().filename() / name.frame(format, number).filename();
  const std::string body =
      format == Format::kHdf5 ? xdmf_grid(file, time, lattice, arrays)
                              : fmt::format(R"( --> <DataSet timestep="{}" file="{}")", time, file);
  const Dialect& dialect = dialect_of(format);
  return fmt::format("{}{:06}{}{}", dialect.entry_opening, number, body, dialect.entry_closing);
}

void SeriesIndex::set(Index number, std::string entry) {
  constexpr Index kEntriesPerDelay = 64;
  entries_[number] = std::move(entry);
  if (++unwritten_ >= std::ssize(entries_) / kEntriesPerDelay) flush();
}

void SeriesIndex::flush() {
  if (unwritten_ == 0) return;
  if (entries_.empty()) {  // ParaView cannot open a series of nothing
    remove(path_);
  } else {
    std::string text = header_;
    const bool shapes_differ = std::ranges::any_of(entries_, [&](const auto& numbered) {
      return tag_in(numbered.second, "<Topology ") !=
             tag_in(entries_.begin()->second, "<Topology ");
    });
    for (const auto& [number, entry] : entries_)
      text += shapes_differ ? as_collection(entry) : entry;
    write_whole(path_, text.append(footer_));
  }
  unwritten_ = 0;
}

}  // namespace quench::io
