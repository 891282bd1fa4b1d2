#include "io/deck/parameter_files.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/base/text.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {
namespace {

ParameterSource source_by_name(const Entry& parameter) {
  if (parameter.find("table")) return ParameterSource::kInlineTable;
  const std::string extension = formula::lower_case(
      std::filesystem::path(parameter.require("file").text()).extension().string());
  const auto is_among = [&](std::initializer_list<const char*> extensions) {
    return std::ranges::count(extensions, extension) > 0;
  };
  if (extension == ".stl") return ParameterSource::kStl;
  if (is_among({".tif", ".tiff"})) return ParameterSource::kTiff;
  // Workbooks go to the reader of tables, which says how to save them.
  if (is_among({".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods"})) return ParameterSource::kCsv;
  const bool may_be_table = !is_among({".h5", ".hdf5", ".nc", ".mat"});
  const bool has_table_keys =
      parameter.find("columns") || parameter.find("interpolation") || parameter.find("repeat");
  return may_be_table && has_table_keys ? ParameterSource::kCsv : ParameterSource::kHdf5;
}

}  // namespace

ParameterSource source_of(const Entry& parameter) {
  struct Keys {
    const char* owner;
    std::vector<std::string> names;
  };
  // In the order of ParameterSource.
  const std::array<Keys, 5> of_source{
      {{"a table in the deck", {"table", "interpolation", "repeat"}},
       {"a table in a file", {"file", "columns", "interpolation", "repeat"}},
       {"an STL file", {"file", "scale"}},
       {"a TIFF file", {"file"}},
       {"an HDF5 file", {"file", "dataset"}}}};
  parameter.allow_only({"table", "file", "dataset", "columns", "interpolation", "repeat", "scale"});
  if (parameter.find("table") && parameter.find("file"))
    parameter.fail("give either a table or a file, not both");
  const ParameterSource source = source_by_name(parameter);
  const Keys& keys = of_source.at(static_cast<std::size_t>(source));
  for (const Entry& member : parameter.members()) {
    if (std::ranges::count(keys.names, member.name()) == 0)
      member.fail(fmt::format("{} takes only {}", keys.owner, fmt::join(keys.names, ", ")));
  }
  return source;
}

void fail_in_file(const Entry& parameter, const std::filesystem::path& path,
                  const std::string& cause) {
  throw InputError(fmt::format("{} ({}): {}", parameter.origin(), path.string(), cause));
}

}  // namespace quench::io
