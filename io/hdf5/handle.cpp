#include "io/hdf5/handle.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace quench::io::hdf5 {
namespace {

// The deepest entry of HDF5's error stack. Of the file driver's long entries, only the system's
// message that they quote is kept.
std::string innermost_error() {
  std::string cause = "unknown cause";
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  constexpr std::string_view kQuote = "error message = '";
  const std::size_t quoted = cause.find(kQuote);
  if (quoted == std::string::npos) return cause;
  cause.erase(0, quoted + kQuote.size());
  return cause.substr(0, cause.find('\''));
}

}  // namespace

void start_library() {
  static bool is_started = false;
  if (std::exchange(is_started, true)) return;
  // HDF5's locking fails on a file system without locks. Temporary files and the run directory's
  // own lock make it unnecessary.
  setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
  check(H5dont_atexit(), "to start");
  check(H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr), "to start");
  register_lzf_filter();
}

hid_t check(hid_t result, const char* action) {
  if (result < 0)
    throw std::runtime_error(fmt::format("HDF5 failed {}: {}", action, innermost_error()));
  return result;
}

Handle::Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}

Handle::~Handle() {
  if (id_ != H5I_INVALID_HID) H5Idec_ref(id_);
}

void Handle::close() {
  check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)), "to close the file");
}

Handle open_to_read(const std::filesystem::path& path) {
  return {H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "to open it"};
}

Handle make_type(const ArrayType& type, const std::string& re, const std::string& im) {
  const hid_t real = type.precision == Precision::kDouble ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
  if (!type.complex) return {H5Tcopy(real), "to make a type"};
  Handle compound(H5Tcreate(H5T_COMPOUND, type.element_bytes()), "to make a type");
  check(H5Tinsert(compound, re.c_str(), 0, real), "to make a type");
  check(H5Tinsert(compound, im.c_str(), type.element_bytes() / 2, real), "to make a type");
  return compound;
}

H5T_class_t class_of(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  check(kind, "to give a type's class");
  return kind;
}

std::size_t bytes_of(hid_t type) {
  const std::size_t bytes = H5Tget_size(type);
  check(bytes == 0 ? -1 : 0, "to give a type's size");
  return bytes;
}

std::vector<hsize_t> in_file_order(const Index3& values, AxisSet axes) {
  std::vector<hsize_t> ordered;
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    if (axes & axis_bit(axis)) ordered.push_back(values[axis]);
  }
  return ordered;
}

Handle make_space(const std::vector<hsize_t>& shape) {
  return {H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr),
          "to make a dataspace"};
}

std::vector<hsize_t> shape_of(hid_t dataset) {
  const Handle space(H5Dget_space(dataset), "to give a dataset's shape");
  std::vector<hsize_t> shape(check(H5Sget_simple_extent_ndims(space), "to give a dataset's shape"));
  check(H5Sget_simple_extent_dims(space, shape.data(), nullptr), "to give a dataset's shape");
  return shape;
}

// The result is not checked, because H5Lexists fails for a name whose group is missing.
bool has_object(hid_t file, const std::string& name) {
  return H5Lexists(file, name.c_str(), H5P_DEFAULT) > 0;
}

bool has_group(hid_t file, const std::string& name) {
  return has_object(file, name) && H5Iget_type(Handle(H5Oopen(file, name.c_str(), H5P_DEFAULT),
                                                      "to open an object")) == H5I_GROUP;
}

Handle select_box(hid_t dataset, const std::vector<hsize_t>& first,
                  const std::vector<hsize_t>& count) {
  Handle space(H5Dget_space(dataset), "to give a dataset's shape");
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, first.data(), nullptr, count.data(), nullptr),
        "to select a block");
  return space;
}

}  // namespace quench::io::hdf5
