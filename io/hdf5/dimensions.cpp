#include "io/hdf5/dimensions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <ranges>
#include <regex>

#include "io/hdf5/attributes.hpp"
#include "kernels/base/text.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench::io::hdf5 {
namespace {

// The path of the first scale attached to each dimension, or "" where there is none. The attribute
// is read directly, because clusters often lack HDF5's high-level library.
std::vector<std::string> scales_of(hid_t dataset, std::size_t rank) {
  constexpr const char* kList = "DIMENSION_LIST";
  std::vector<std::string> paths(rank);
  if (!has_attribute(dataset, kList)) return paths;
  const Handle attribute(H5Aopen(dataset, kList, H5P_DEFAULT), "to open an attribute");
  if (count_of(attribute) != rank) return paths;
  const Handle type(H5Tvlen_create(H5T_STD_REF_OBJ), "to make a type");
  std::vector<hvl_t> lists(rank);
  check(H5Aread(attribute, type, lists.data()), "to read the dimension scales");
  std::vector<std::unique_ptr<void, decltype(&H5free_memory)>> references;
  references.reserve(rank);
  for (const hvl_t& list : lists) references.emplace_back(list.p, H5free_memory);
  for (std::size_t i = 0; i < rank; ++i) {
    if (lists[i].len == 0) continue;
    const Handle scale(H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, references[i].get()),
                       "to open a dimension scale");
    paths[i].resize(check(H5Iget_name(scale, nullptr, 0), "to name a dimension scale"));
    check(H5Iget_name(scale, paths[i].data(), paths[i].size() + 1), "to name a dimension scale");
  }
  return paths;
}

// netCDF stores a dimension without coordinates as a dataset of zeros, with this notice.
bool holds_coordinates(hid_t file, const std::string& path) {
  if (path.empty() || !has_object(file, path)) return false;
  const Handle dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT), "to open the coordinates");
  return std::ranges::none_of(find_texts(dataset, "NAME"), [](const std::string& text) {
    return text.starts_with("This is a netCDF dimension but not a netCDF variable");
  });
}

// "x", "X", "nx", "xs", "x [m]", "xcoord", "grid_x" and "lon" all name x.
std::optional<int> axis_named(const std::string& name) {
  constexpr std::size_t kLongestName = 256;
  static const std::regex letter(
      R"((?:[ni]|\w*_)?([xyz])(?:\1|[cs]|dim|axis|coord\w*|pos\w*|[^a-z].*)?)");
  static const std::map<std::string, int> geographic{
      {"lon", 0}, {"longitude", 0}, {"lat", 1}, {"latitude", 1}};
  const std::string lower = formula::lower_case(name.substr(0, kLongestName));
  if (std::smatch found; std::regex_match(lower, found, letter)) return found.str(1).front() - 'x';
  if (geographic.contains(lower)) return geographic.at(lower);
  return std::nullopt;
}

std::vector<Dimension> as_named(hid_t file, hid_t dataset) {
  const std::vector<hsize_t> shape = shape_of(dataset);
  const std::vector<std::string> scales = scales_of(dataset, shape.size());
  std::vector<std::string> labels = find_texts(dataset, "DIMENSION_LABELS");
  labels.resize(shape.size());
  std::vector<Dimension> dimensions;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    Dimension& dimension =
        dimensions.emplace_back(Dimension{shape[i], labels[i], axis_named(labels[i])});
    if (scales[i].empty()) continue;
    if (!dimension.axis) dimension.name = scales[i].substr(scales[i].rfind('/') + 1);
    dimension.axis = axis_named(dimension.name);
    const Handle scale(H5Dopen2(file, scales[i].c_str(), H5P_DEFAULT), "to open a dimension scale");
    for (const std::string& stated : find_texts(scale, "axis")) dimension.axis = axis_named(stated);
    if (holds_coordinates(file, scales[i])) dimension.coordinates = scales[i];
  }
  return dimensions;
}

// A frame of a view lacks the axes that the view cuts, so position alone would take the z of a
// slice at y = 0 for y. Its dimensions keep their own axes if the grid has them all. Otherwise they
// become the grid's first axes, and bring their own coordinates.
void name_dimensions_of_view(hid_t file, int grid_dimensions, std::vector<Dimension>& dimensions) {
  std::vector<int> kept = axes_in(kAllAxes);
  std::erase_if(kept, [file](int axis) { return !has_object(file, kAxisNames[axis]); });
  if (std::ssize(kept) > std::min<Index>(grid_dimensions, std::ssize(dimensions))) return;
  for (int i = 0; i < std::ssize(kept); ++i) {
    Dimension& dimension = dimensions.rbegin()[i];
    dimension.name = kAxisNames[kept[i]];
    dimension.axis = kept.back() < grid_dimensions ? kept[i] : i;
    dimension.coordinates = "/" + dimension.name;
  }
}

// Returns the axes that the dimensions' names imply, and throws if they contradict the grid. A
// dimension of length 1 may lie along an axis that the grid lacks.
AxisSet named_axes(std::vector<Dimension>& dimensions, const std::string& name,
                   int grid_dimensions) {
  AxisSet taken = 0;
  for (Dimension& dimension : dimensions) {
    const auto refuse = [&](const std::string& cause) {
      throw std::runtime_error(
          fmt::format("the dimension '{}' of /{} {}", dimension.name, name, cause));
    };
    if (formula::lower_case(dimension.name) == "time" && dimension.length > 1)
      refuse(fmt::format("has {} times; store one of them", dimension.length));
    if (!dimension.axis) continue;
    const int axis = *dimension.axis;
    if (axis >= grid_dimensions && dimension.length > 1)
      refuse(
          fmt::format("lies along {}, which a {}D grid lacks", kAxisNames[axis], grid_dimensions));
    if (taken & axis_bit(axis)) refuse(fmt::format("is the second along {}", kAxisNames[axis]));
    taken |= axis_bit(axis);
  }
  return taken & first_axes(grid_dimensions);
}

}  // namespace

std::vector<Dimension> dimensions_of(hid_t file, hid_t dataset, const std::string& name,
                                     int grid_dimensions) {
  std::vector<Dimension> dimensions = as_named(file, dataset);
  if (has_attribute(file, "view")) name_dimensions_of_view(file, grid_dimensions, dimensions);
  AxisSet taken = named_axes(dimensions, name, grid_dimensions);
  std::vector<Dimension*> unnamed;
  for (Dimension& dimension : dimensions) {
    const bool is_one_time = formula::lower_case(dimension.name) == "time";
    if (!dimension.axis && !is_one_time) unnamed.push_back(&dimension);
    if (dimension.axis >= grid_dimensions) dimension.axis.reset();
  }
  // MATLAB has no vectors, only matrices of one row or column.
  while (std::ssize(unnamed) > grid_dimensions - std::popcount(taken)) {
    const auto spare = std::ranges::find(unnamed, hsize_t{1}, &Dimension::length);
    if (spare == unnamed.end()) return dimensions;
    unnamed.erase(spare);
  }
  for (Dimension* dimension : std::views::reverse(unnamed)) {
    dimension->axis = std::countr_one(taken);
    dimension->axis_is_guessed = !dimension->coordinates.empty();
    taken |= axis_bit(*dimension->axis);
    const std::string initial = formula::lower_case(dimension->name.substr(0, 1));
    if (axis_named(initial).value_or(*dimension->axis) == *dimension->axis) continue;
    throw std::runtime_error(
        fmt::format("the dimension '{}' of /{} is in the place of {}, but its name suggests {}; "
                    "call it x, y or z",
                    dimension->name, name, kAxisNames[*dimension->axis], initial));
  }
  for (Dimension& dimension : dimensions) {
    if (!dimension.axis || !dimension.coordinates.empty()) continue;
    const std::string beside = std::string("/") + kAxisNames[*dimension.axis];
    if (holds_coordinates(file, beside)) dimension.coordinates = beside;
  }
  return dimensions;
}

}  // namespace quench::io::hdf5
