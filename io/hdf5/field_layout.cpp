#include "io/hdf5/field_layout.hpp"

#include <fmt/format.h>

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

void write_label(hid_t file, const FileMetadata& label) {
  hdf5::write_attribute(file, "format", label.format);
  hdf5::write_attribute(file, "time", label.time);
  hdf5::write_attribute(file, "step", label.step);
  hdf5::write_attribute(file, "stage", label.stage);
  hdf5::write_attribute(file, "version", kVersion);
  hdf5::write_attribute(file, "deck", label.deck);
  if (!label.view.empty()) hdf5::write_attribute(file, "view", label.view);
  if (!label.summary.empty()) hdf5::write_attribute(file, kSummaryAttribute, label.summary);
  if (!label.restart) return;
  const Handle group(
      H5Gcreate2(file, kRestartGroup, H5P_DEFAULT, without_times(H5P_GROUP_CREATE), H5P_DEFAULT),
      "to make a group");
  for (const auto& [name, value] : *label.restart) hdf5::write_attribute(group, name, value);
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

void write_coordinates(hid_t file, const OutputGrid& lattice, int axis) {
  std::vector<double> coordinates(lattice.points()[axis]);
  for (Index i = 0; i < std::ssize(coordinates); ++i) {
    coordinates[i] = lattice.coordinate(axis, i);
  }
  Handle dataset = create_dataset(file, kAxisNames[axis], {false}, {coordinates.size()});
  check(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, coordinates.data()),
        "to write");
  hdf5::write_attribute(dataset, "spacing",
                        lattice.spacing()[axis]);  // which one point does not tell
  dataset.close();
}

std::vector<Index> create(const std::filesystem::path& path, const OutputGrid& lattice,
                          const FileMetadata& label, std::span<const ArraySource> arrays) {
  return hdf5::naming(path, [&] {
    const Handle creation = without_times(H5P_FILE_CREATE);
    check(H5Pset_userblock(creation, label.summary.empty() ? 0 : kSealBytes), "to set a property");
    Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, H5P_DEFAULT),
                "to create the file");
    write_label(file, label);
    for (int axis = 0; axis < kAxes; ++axis) {
      if (lattice.axes() & axis_bit(axis)) write_coordinates(file, lattice, axis);
      if (lattice.dropped & axis_bit(axis))
        hdf5::write_attribute(file, kAxisNames[axis], lattice.coordinate(axis, 0));
    }
    std::vector<Index> starts;
    for (const ArraySource& array : arrays) {
      const Handle dataset =
          create_dataset(file, dataset_for(array.name, label.restart.has_value()), array.type,
                         hdf5::in_file_order(lattice.points(), lattice.axes()));
      starts.push_back(check(static_cast<hid_t>(H5Dget_offset(dataset)), "to place a dataset"));
    }
    file.close();
    return starts;
  });
}

}  // namespace

LaidOutTempFile lay_out(const Communicator& ranks, const std::filesystem::path& target,
                        const OutputGrid& lattice, const FileMetadata& label,
                        std::span<const ArraySource> arrays) {
  LaidOutTempFile draft{TempFile::path_for(target), {}, {}};
  ranks.on_root([&] {
    draft.on_root = std::make_shared<TempFile>(target);
    draft.starts = create(draft.path, lattice, label, arrays);
  });
  draft.starts = ranks.broadcast(draft.starts);
  return draft;
}

FileMetadata read_label(const std::filesystem::path& path) {
  return hdf5::naming(path, [&] {
    const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "to open it");
    const auto whole = [&](const char* name) {
      return static_cast<Index>(hdf5::read_number(file, name));
    };
    if (whole("format") > kFileFormat) {
      throw InputError(
          fmt::format("{}: it has format {}, and Quench {} reads up to {}; use a newer one",
                      path.string(), whole("format"), kVersion, kFileFormat));
    }
    FileMetadata label{hdf5::read_number(file, "time"), whole("step"), whole("stage"),
                       hdf5::read_text(file, "deck")};
    if (hdf5::has_attribute(file, kSummaryAttribute))
      label.summary = hdf5::read_text(file, kSummaryAttribute);
    if (hdf5::has_object(file, kRestartGroup))
      label.restart =
          hdf5::read_numbers(Handle(H5Oopen(file, kRestartGroup, H5P_DEFAULT), "to open a group"));
    label.format = whole("format");
    return label;
  });
}

void for_each_stretch(const OutputGrid& lattice, Index start, const ArrayType& type,
                      const Block& piece, const std::byte* values,
                      const std::function<void(Index, std::span<const std::byte>)>& visit) {
  const Index3 points = lattice.points();
  const Index3 first = lattice.place_of(piece);
  const bool whole_rows = piece.count[0] == points[0];
  const bool whole_planes = whole_rows && piece.count[1] == points[1];
  const Index3 stretch{piece.count[0], whole_rows ? piece.count[1] : 1,
                       whole_planes ? piece.count[2] : 1};
  const auto bytes = static_cast<std::size_t>(type.bytes(stretch));
  for (Index z = first[2]; z < first[2] + piece.count[2]; z += stretch[2]) {
    for (Index y = first[1]; y < first[1] + piece.count[1]; y += stretch[1]) {
      visit(start + type.element_bytes() * (first[0] + points[0] * (y + points[1] * z)),
            {values, bytes});
      values += bytes;
    }
  }
}

}  // namespace quench::io
