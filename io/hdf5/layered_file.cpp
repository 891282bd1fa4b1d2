#include "io/hdf5/layered_file.hpp"

#include <numeric>

#include "io/hdf5/handle.hpp"

namespace quench::io {
namespace {

// Where the datasets of a group lie: either those with layers, or else the plain lists.
std::map<std::string, LayeredFile::Array> datasets_in(hid_t file, const char* path, bool layered) {
  using hdf5::check;
  const hdf5::Handle group(H5Gopen2(file, path, H5P_DEFAULT), "to open a group");
  H5G_info_t info;
  check(H5Gget_info(group, &info), "to list a group");
  std::map<std::string, LayeredFile::Array> found;
  for (hsize_t i = 0; i < info.nlinks; ++i) {
    const auto name_into = [&](char* text, std::size_t size) {
      return check(
          H5Lget_name_by_idx(group, ".", H5_INDEX_NAME, H5_ITER_INC, i, text, size, H5P_DEFAULT),
          "to list a group");
    };
    std::string name(name_into(nullptr, 0), '\0');
    name_into(name.data(), name.size() + 1);
    const hdf5::Handle object(H5Oopen(group, name.c_str(), H5P_DEFAULT), "to open a dataset");
    if (H5Iget_type(object) != H5I_DATASET) continue;
    const std::vector<hsize_t> shape = hdf5::shape_of(object);
    if ((shape.size() > 1) != layered) continue;
    const hdf5::Handle stored(H5Dget_type(object), "to give a dataset's type");
    ArrayType type{hdf5::class_of(stored) == H5T_COMPOUND};
    if (static_cast<Index>(hdf5::bytes_of(stored)) < type.element_bytes())
      type.precision = Precision::kSingle;
    const auto elements = std::accumulate(shape.begin() + (layered ? 1 : 0), shape.end(),
                                          hsize_t{1}, std::multiplies());
    found[name] = {type, check(static_cast<hid_t>(H5Dget_offset(object)), "to place a dataset"),
                   static_cast<Index>(elements) * type.element_bytes()};
  }
  return found;
}

}  // namespace

LayeredFile::LayeredFile(const std::filesystem::path& path) : file_(path, File::Mode::kRead) {
  hdf5::with_path_in_errors(path, [&] {
    const hdf5::Handle file = hdf5::open_to_read(path);
    arrays_ = datasets_in(file, hdf5::has_group(file, kRestartGroup) ? kRestartGroup : "/", true);
    lists_ = datasets_in(file, kEnsembleGroup, false);
  });
}

Lists LayeredFile::lists(std::string_view prefix) const {
  Lists found;
  for (const auto& [name, list] : lists_) {
    if (!name.starts_with(prefix)) continue;
    std::vector<double>& values = found[name.substr(prefix.size())];
    values.resize(list.layer_bytes / sizeof(double));
    read(list, 0, 0, std::as_writable_bytes(std::span(values)));
  }
  return found;
}

}  // namespace quench::io
