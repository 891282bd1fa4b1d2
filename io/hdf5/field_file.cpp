// The root lays the file out by itself, because parallel HDF5 cannot write text of any length. Then
// all ranks fill the datasets.
#include "io/hdf5/field_file.hpp"

#include <fmt/core.h>

#include "io/files.hpp"
#include "io/hdf5/handle.hpp"
#include "io/version.hpp"

namespace quench::io {
namespace {

using hdf5::check;
using hdf5::Handle;

void write_attribute(hid_t file, const char* name, hid_t type, const void* value) {
  const Handle scalar(H5Screate(H5S_SCALAR), "to make a dataspace");
  const Handle attribute(H5Acreate2(file, name, type, scalar, H5P_DEFAULT, H5P_DEFAULT),
                         "to make an attribute");
  check(H5Awrite(attribute, type, value), "to write an attribute");
}

void write_label(hid_t file, const FileLabel& label) {
  const Handle text(H5Tcopy(H5T_C_S1), "to make a type");
  check(H5Tset_size(text, H5T_VARIABLE), "to make a type");
  check(H5Tset_cset(text, H5T_CSET_UTF8), "to make a type");
  const std::string deck(label.deck);
  const char* const deck_text = deck.c_str();
  write_attribute(file, "format", H5T_NATIVE_INT64, &kFileFormat);
  write_attribute(file, "time", H5T_NATIVE_DOUBLE, &label.time);
  write_attribute(file, "step", H5T_NATIVE_INT64, &label.step);
  write_attribute(file, "stage", H5T_NATIVE_INT64, &label.stage);
  write_attribute(file, "version", text, static_cast<const void*>(&kVersion));
  write_attribute(file, "deck", text, static_cast<const void*>(&deck_text));
}

// Without time stamps, so that equal runs give equal files.
Handle create_dataset(hid_t file, const std::string& name, const ArrayType& type,
                      const std::vector<hsize_t>& shape) {
  const Handle properties(H5Pcreate(H5P_DATASET_CREATE), "to make a property list");
  check(H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY), "to set a property");
  check(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER), "to set a property");
  check(H5Pset_obj_track_times(properties, false), "to set a property");
  return {H5Dcreate2(file, name.c_str(), hdf5::make_type(type), hdf5::make_space(shape),
                     H5P_DEFAULT, properties, H5P_DEFAULT),
          "to make a dataset"};
}

void write_coordinates(hid_t file, const Lattice& lattice, int axis) {
  std::vector<double> coordinates(lattice.points()[axis]);
  for (Index i = 0; i < std::ssize(coordinates); ++i) {
    coordinates[i] = lattice.grid.coordinate(axis, i * lattice.stride);
  }
  Handle dataset = create_dataset(file, kAxisNames[axis], {false}, {coordinates.size()});
  check(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, coordinates.data()),
        "to write");
  dataset.close();
}

void lay_out(const std::filesystem::path& path, const Lattice& lattice, const FileLabel& label,
             std::span<const ArraySource> arrays) {
  Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT),
              "to create the file");
  write_label(file, label);
  for (int axis = 0; axis < lattice.grid.dimensions; ++axis) write_coordinates(file, lattice, axis);
  for (const ArraySource& array : arrays) {
    create_dataset(file, array.name, array.type,
                   hdf5::in_file_order(lattice.points(), lattice.grid.dimensions));
  }
  file.close();
}

// Every rank makes the same number of collective calls; those with fewer pieces write nothing.
void write_array(const Communicator& ranks, hid_t file, hid_t transfer, const Lattice& lattice,
                 const ArraySource& array) {
  const int dimensions = lattice.grid.dimensions;
  Handle dataset(H5Dopen2(file, array.name.c_str(), H5P_DEFAULT), "to open a dataset");
  const Handle type = hdf5::make_type(array.type);
  const auto rounds =
      static_cast<std::size_t>(ranks.fold(static_cast<double>(array.pieces.size()), Fold::kMax));
  for (std::size_t round = 0; round < rounds; ++round) {
    const bool idle = round >= array.pieces.size();
    const Block piece = idle ? Block{} : array.pieces[round];
    Index3 first = piece.first;
    for (Index& index : first) index /= lattice.stride;
    const Handle memory = hdf5::make_space(hdf5::in_file_order(piece.count, dimensions));
    const Handle box = hdf5::select_box(dataset, first, piece.count, dimensions);
    if (idle) {
      check(H5Sselect_none(memory), "to select nothing");
      check(H5Sselect_none(box), "to select nothing");
    }
    check(H5Dwrite(dataset, type, memory, box, transfer, idle ? &piece : array.fetch(piece)),
          "to write");
  }
  dataset.close();
}

void fill(const Communicator& ranks, const std::filesystem::path& path, const Lattice& lattice,
          std::span<const ArraySource> arrays) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), "to make a property list");
  const Handle transfer(H5Pcreate(H5P_DATASET_XFER), "to make a property list");
  if (ranks.size() > 1) {
    check(H5Pset_fapl_mpio(access, ranks.handle(), MPI_INFO_NULL), "to use MPI-IO");
    check(H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE), "to use MPI-IO");
  }
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDWR, access), "to open the file");
  // Closing is collective, so a rank that fails alone must not try it on its way to the abort.
  if (ranks.size() > 1) check(H5Iinc_ref(file), "to hold the file");
  for (const ArraySource& array : arrays) write_array(ranks, file, transfer, lattice, array);
  if (ranks.size() > 1) check(H5Idec_ref(file), "to release the file");
  file.close();
}

template <class Work>
void naming(const std::filesystem::path& path, const Work& work) {
  try {
    work();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace

void write_field_file(const Communicator& ranks, const std::filesystem::path& path,
                      const Lattice& lattice, const FileLabel& label,
                      std::span<const ArraySource> arrays) {
  hdf5::silence_library();
  const std::filesystem::path draft = draft_of(path);
  ranks.on_root([&] { naming(path, [&] { lay_out(draft, lattice, label, arrays); }); });
  naming(path, [&] { fill(ranks, draft, lattice, arrays); });
  ranks.on_root([&] { std::filesystem::rename(draft, path); });
}

}  // namespace quench::io
