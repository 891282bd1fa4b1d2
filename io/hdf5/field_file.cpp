#include "io/hdf5/field_file.hpp"

#include "io/file/checksum.hpp"
#include "io/hdf5/handle.hpp"

namespace quench::io {
namespace {

using hdf5::check;
using hdf5::Handle;

// Writes one array, whose dataset begins at the offset `start`, and returns this rank's share of
// its checksum. Every rank makes the same number of collective calls; those with fewer pieces write
// nothing.
Checksum write_array(Exchanger& exchanger, hid_t file, hid_t transfer, const FileContents& contents,
                     const ArraySource& array, Index start) {
  const OutputGrid& output_grid = contents.output_grid;
  const AxisSet axes = output_grid.axes();
  const std::string name = dataset_for(array.name, contents.metadata.restart.has_value());
  Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT), "to open a dataset");
  const Handle type = hdf5::make_type(array.type);
  // The checksum goes into the header of a restart file, and verifies any parallel write.
  const bool is_summed = !contents.metadata.summary.empty() || exchanger.ranks().size() > 1;
  Checksum checksum = 0;
  const auto add_to_checksum = [&](Index offset, auto bytes) {
    checksum += checksum_of(bytes, offset);
  };
  std::byte* const values = exchanger.staging().data();
  const auto rounds = static_cast<std::size_t>(
      exchanger.ranks().allreduce(static_cast<double>(array.pieces.size()), ReduceOp::kMax));
  for (std::size_t round = 0; round < rounds; ++round) {
    const bool idle = round >= array.pieces.size();
    const Block piece = idle ? Block{} : array.pieces[round];
    const std::vector<hsize_t> shape = hdf5::in_file_order(piece.count, axes);
    const Handle memory = hdf5::make_space(shape);
    const Handle box = hdf5::select_box(
        dataset, hdf5::in_file_order(output_grid.first_index_of(piece), axes), shape);
    if (idle) {
      check(H5Sselect_none(memory), "to select nothing");
      check(H5Sselect_none(box), "to select nothing");
    } else {
      array.fetch(piece, values);
      if (is_summed)
        for_each_extent(output_grid, start, array.type, piece, values, add_to_checksum);
    }
    check(H5Dwrite(dataset, type, memory, box, transfer, values), "to write");
  }
  dataset.close();
  return checksum;
}

// Writes every array, and returns this rank's share of their checksum.
Checksum write_arrays(Exchanger& exchanger, const LaidOutFile& target,
                      const FileContents& contents) {
  const bool is_parallel = exchanger.ranks().size() > 1;
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), "to make a property list");
  const Handle transfer(H5Pcreate(H5P_DATASET_XFER), "to make a property list");
  if (is_parallel) {
    check(H5Pset_fapl_mpio(access, exchanger.ranks().handle(), MPI_INFO_NULL), "to use MPI-IO");
    check(H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE), "to use MPI-IO");
  }
  Handle file(H5Fopen(target.path.c_str(), H5F_ACC_RDWR, access), "to open the file");
  // Closing is collective, so a rank that fails alone must not try it on its way to the abort.
  if (is_parallel) check(H5Iinc_ref(file), "to hold the file");
  Checksum checksum = 0;
  for (std::size_t i = 0; i < contents.arrays.size(); ++i)
    checksum +=
        write_array(exchanger, file, transfer, contents, contents.arrays[i], target.starts[i]);
  if (is_parallel) check(H5Idec_ref(file), "to release the file");
  file.close();
  return checksum;
}

// The checksum of the bytes outside the arrays, which are HDF5's metadata and the coordinates.
Checksum checksum_of_layout(const LaidOutFile& target, Index begin, const FileContents& contents) {
  const File file(target.path, File::Mode::kRead);
  std::map<Index, Index> extents{{file.size(), 0}};
  for (std::size_t i = 0; i < contents.arrays.size(); ++i)
    extents[target.starts[i]] = contents.arrays[i].type.bytes(contents.output_grid.points());
  Checksum sum = 0;
  for (const auto& [start, bytes] : extents) {
    sum += checksum_of(file, begin, start);
    begin = start + bytes;
  }
  return sum;
}

// Writes this rank's pieces straight to their offsets, and returns its share of their checksum.
// Collective calls of HDF5 would take minutes for thousands of small layers.
Checksum write_layers(const LaidOutFile& target, const FileContents& contents) {
  File file(target.path, File::Mode::kUpdate);
  Checksum checksum = 0;
  std::vector<std::byte> values;
  for (auto start = target.starts.begin(); const ArraySource& array : contents.arrays) {
    for (const Block& piece : array.pieces) {
      values.resize(array.type.bytes(piece.count));
      array.fetch(piece, values.data());
      for_each_extent(contents.output_grid, *start, array.type, piece, values.data(),
                      [&](Index offset, std::span<const std::byte> bytes) {
                        checksum += checksum_of(bytes, offset);
                        file.write_at(offset, bytes);
                      });
    }
    ++start;
  }
  file.close();
  return checksum;
}

// MPI-IO can lose a failed write, or its cause. So each rank first shows that it can write the
// file, and afterwards the file is read back.
void write_and_publish(const Communicator& ranks, const std::filesystem::path& path,
                       const FileContents& contents,
                       const std::function<Checksum(const LaidOutFile&)>& fill) {
  const FileMetadata& metadata = contents.metadata;
  const LaidOutFile temp_file = lay_out(ranks, path, contents);
  ranks.on_root([&] { File(temp_file.path, File::Mode::kUpdate).reserve(); });
  std::optional<File> file;
  ranks.run_or_fail_together(
      [&] { file.emplace(temp_file.path, File::Mode::kUpdate).require_room(); });

  Checksum checksum = fill(temp_file);
  ranks.run_or_fail_together([&] { file->sync(); });
  const Index begin = metadata.summary.empty() ? 0 : kChecksumHeaderBytes;
  ranks.on_root([&] { checksum += checksum_of_layout(temp_file, begin, contents); });
  checksum = ranks.sum(checksum);
  const bool is_intact = ranks.size() == 1 || checksum_of(ranks, temp_file.path, begin) == checksum;
  ranks.on_root([&] {
    if (!is_intact) {
      throw std::runtime_error(
          "cannot write " + temp_file.path.string() +
          ": it does not hold what was written. Is the disk or the quota full?");
    }
    const auto kind = metadata.restart ? RestartFileKind::kCheckpoint : RestartFileKind::kState;
    if (begin > 0) write_checksum_header(temp_file.path, kind, checksum);
    temp_file.on_root->publish();
  });
}

}  // namespace

void write_field_file(Exchanger& exchanger, const std::filesystem::path& path,
                      const FileContents& contents) {
  write_and_publish(exchanger.ranks(), path, contents, [&](const LaidOutFile& target) {
    return hdf5::with_path_in_errors(target.path,
                                     [&] { return write_arrays(exchanger, target, contents); });
  });
}

void write_layered_file(const Communicator& ranks, const std::filesystem::path& path,
                        const FileContents& contents) {
  write_and_publish(ranks, path, contents, [&](const LaidOutFile& target) {
    Checksum checksum = 0;
    ranks.run_or_fail_together([&] { checksum = write_layers(target, contents); });
    return checksum;
  });
}

}  // namespace quench::io
