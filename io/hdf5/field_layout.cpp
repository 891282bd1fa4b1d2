#include "io/hdf5/field_layout.hpp"

#include <fmt/format.h>

#include <numeric>
#include <ranges>

#include "io/file/checksum.hpp"
#include "io/file/version.hpp"
#include "io/hdf5/attributes.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {
namespace {

using hdf5::check;
using hdf5::Handle;

constexpr const char* kSummaryAttribute = "summary";

// Properties that leave out time stamps, so that equal runs give equal files.
Handle without_times(hid_t kind) {
  Handle properties(H5Pcreate(kind), "to make a property list");
  check(H5Pset_obj_track_times(properties, false), "to set a property");
  return properties;
}

void write_metadata(hid_t file, const FileMetadata& metadata) {
  hdf5::write_attribute(file, "format", metadata.format);
  hdf5::write_attribute(file, "time", metadata.time);
  hdf5::write_attribute(file, "step", metadata.step);
  hdf5::write_attribute(file, "stage", metadata.stage);
  hdf5::write_attribute(file, "version", kVersion);
  hdf5::write_attribute(file, "deck", metadata.deck);
  if (!metadata.view.empty()) hdf5::write_attribute(file, "view", metadata.view);
  if (!metadata.summary.empty()) hdf5::write_attribute(file, kSummaryAttribute, metadata.summary);
  if (!metadata.restart) return;
  const Handle group(
      H5Gcreate2(file, kRestartGroup, H5P_DEFAULT, without_times(H5P_GROUP_CREATE), H5P_DEFAULT),
      "to make a group");
  for (const auto& [name, value] : *metadata.restart) hdf5::write_attribute(group, name, value);
}

Handle create_dataset(hid_t file, const std::string& name, const ArrayType& type,
                      const std::vector<hsize_t>& shape) {
  const Handle properties = without_times(H5P_DATASET_CREATE);
  check(H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY), "to set a property");
  check(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER), "to set a property");
  return {H5Dcreate2(file, name.c_str(), hdf5::make_type(type), hdf5::make_space(shape),
                     H5P_DEFAULT, properties, H5P_DEFAULT),
          "to make a dataset"};
}

Handle write_list(hid_t file, const std::string& name, const std::vector<double>& values) {
  Handle dataset = create_dataset(file, name, {false}, {values.size()});
  check(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()),
        "to write");
  return dataset;
}

void write_coordinates(hid_t file, const OutputGrid& output_grid, int axis) {
  const std::string name = kAxisNames[axis];
  Handle dataset = write_list(file, name, output_grid.coordinates(axis));
  if (output_grid.grid.grading[axis]) {
    write_list(file, name + kFacesSuffix, output_grid.faces(axis)).close();
  } else {
    // A reader cannot work the spacing out from an axis of one point.
    hdf5::write_attribute(dataset, "spacing", output_grid.spacing()[axis]);
  }
  dataset.close();
}

void write_ensemble(hid_t file, const FileMetadata& metadata) {
  if (const std::optional<FirstAxis>& axis = metadata.first_axis) {
    hdf5::write_attribute(file, "first_axis", axis->name);
    std::vector<Index> numbers(axis->layers);
    std::iota(numbers.begin(), numbers.end(), 1);
    if (!axis->numbers.empty()) numbers = axis->numbers;
    const Handle dataset(
        H5Dcreate2(file, axis->name.c_str(), H5T_STD_I64LE, hdf5::make_space({numbers.size()}),
                   H5P_DEFAULT, without_times(H5P_DATASET_CREATE), H5P_DEFAULT),
        "to make a dataset");
    check(H5Dwrite(dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers.data()),
          "to write");
  }
  if (metadata.lists.empty()) return;
  const Handle group(
      H5Gcreate2(file, kEnsembleGroup, H5P_DEFAULT, without_times(H5P_GROUP_CREATE), H5P_DEFAULT),
      "to make a group");
  for (const auto& [name, values] : metadata.lists) write_list(group, name, values).close();
}

// Makes the virtual datasets that show one dataset's layers, which are `arrays`.
void name_layers(hid_t file, hid_t dataset, std::span<const ArraySource> arrays) {
  if (!hdf5::has_object(file, kLayerGroup)) {
    Handle(H5Gcreate2(file, kLayerGroup, H5P_DEFAULT, without_times(H5P_GROUP_CREATE), H5P_DEFAULT),
           "to make a group")
        .close();
  }
  std::vector<hsize_t> count = hdf5::shape_of(dataset);
  count.front() = 1;
  const Handle space = hdf5::make_space({count.begin() + 1, count.end()});
  std::vector<hsize_t> first(count.size());
  for (const ArraySource& layer : arrays | std::views::take(kMostNamedLayers)) {
    const Handle properties = without_times(H5P_DATASET_CREATE);
    check(H5Pset_virtual(properties, space, ".", dataset_of_layer(layer.name).c_str(),
                         hdf5::select_box(dataset, first, count)),
          "to set a property");
    Handle(H5Dcreate2(file, fmt::format("{}/{}", kLayerGroup, layer.name).c_str(),
                      hdf5::make_type(layer.type), space, H5P_DEFAULT, properties, H5P_DEFAULT),
           "to make a dataset")
        .close();
    ++first.front();
  }
}

// Makes the datasets, and returns the offset of each array.
std::vector<Index> place_arrays(hid_t file, const FileContents& contents) {
  const std::optional<FirstAxis>& first_axis = contents.metadata.first_axis;
  const Index3 points = contents.output_grid.points();
  std::vector<Index> starts;
  while (starts.size() < contents.arrays.size()) {
    const ArraySource& array = contents.arrays[starts.size()];
    const std::string name = first_axis ? dataset_of_layer(array.name) : array.name;
    const bool has_layers = name != array.name;
    const Index layers = has_layers ? first_axis->layers : 1;
    std::vector<hsize_t> shape = hdf5::in_file_order(points, contents.output_grid.axes());
    if (has_layers) shape.insert(shape.begin(), layers);
    const Handle dataset = create_dataset(
        file, dataset_for(name, contents.metadata.restart.has_value()), array.type, shape);
    const Index start = check(static_cast<hid_t>(H5Dget_offset(dataset)), "to place a dataset");
    if (has_layers && contents.metadata.format == kEnsembleFormat &&
        contents.metadata.lists.empty())
      name_layers(file, dataset, contents.arrays.subspan(starts.size(), layers));
    for (Index layer = 0; layer < layers; ++layer)
      starts.push_back(start + layer * array.type.bytes(points));
  }
  return starts;
}

std::vector<Index> create(const std::filesystem::path& path, const FileContents& contents) {
  const OutputGrid& output_grid = contents.output_grid;
  const FileMetadata& metadata = contents.metadata;
  return hdf5::with_path_in_errors(path, [&] {
    const Handle creation = without_times(H5P_FILE_CREATE);
    check(H5Pset_userblock(creation, metadata.summary.empty() ? 0 : kChecksumHeaderBytes),
          "to set a property");
    Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, H5P_DEFAULT),
                "to create the file");
    write_metadata(file, metadata);
    if (output_grid.grid.geometry != Geometry::kCartesian)
      hdf5::write_attribute(file, "geometry", std::string(output_grid.geometry_name()));
    for (int axis = 0; axis < kAxes; ++axis) {
      if (output_grid.axes() & axis_bit(axis)) write_coordinates(file, output_grid, axis);
      if (output_grid.dropped & axis_bit(axis))
        hdf5::write_attribute(file, kAxisNames[axis], output_grid.coordinate(axis, 0));
    }
    write_ensemble(file, metadata);
    std::vector<Index> starts = place_arrays(file, contents);
    file.close();
    return starts;
  });
}

}  // namespace

LaidOutFile lay_out(const Communicator& ranks, const std::filesystem::path& target,
                    const FileContents& contents) {
  LaidOutFile temp_file{TempFile::path_for(target), {}, {}};
  ranks.on_root([&] {
    temp_file.on_root = std::make_shared<TempFile>(target);
    temp_file.starts = create(temp_file.path, contents);
  });
  temp_file.starts = ranks.broadcast(temp_file.starts);
  return temp_file;
}

FileMetadata read_metadata(const std::filesystem::path& path) {
  return hdf5::with_path_in_errors(path, [&] {
    const Handle file = hdf5::open_to_read(path);
    const auto whole = [&](const char* name) {
      return static_cast<Index>(hdf5::read_number(file, name));
    };
    if (whole("format") > kEnsembleFormat) {
      throw InputError(
          fmt::format("{}: it has format {}, and Quench {} reads up to {}; use a newer one",
                      path.string(), whole("format"), kVersion, kEnsembleFormat));
    }
    FileMetadata metadata{hdf5::read_number(file, "time"), whole("step"), whole("stage"),
                          hdf5::read_text(file, "deck")};
    if (hdf5::has_attribute(file, kSummaryAttribute))
      metadata.summary = hdf5::read_text(file, kSummaryAttribute);
    if (hdf5::has_group(file, kRestartGroup))
      metadata.restart =
          hdf5::read_numbers(Handle(H5Oopen(file, kRestartGroup, H5P_DEFAULT), "to open a group"));
    metadata.format = whole("format");
    return metadata;
  });
}

void for_each_extent(const OutputGrid& output_grid, Index start, const ArrayType& type,
                     const Block& piece, const std::byte* values,
                     const std::function<void(Index, std::span<const std::byte>)>& visit) {
  const Index3 points = output_grid.points();
  const Index3 first = output_grid.first_index_of(piece);
  const bool whole_rows = piece.count[0] == points[0];
  const bool whole_planes = whole_rows && piece.count[1] == points[1];
  const Index3 extent{piece.count[0], whole_rows ? piece.count[1] : 1,
                      whole_planes ? piece.count[2] : 1};
  const auto bytes = static_cast<std::size_t>(type.bytes(extent));
  for (Index z = first[2]; z < first[2] + piece.count[2]; z += extent[2]) {
    for (Index y = first[1]; y < first[1] + piece.count[1]; y += extent[1]) {
      visit(start + type.element_bytes() * (first[0] + points[0] * (y + points[1] * z)),
            {values, bytes});
      values += bytes;
    }
  }
}

}  // namespace quench::io
