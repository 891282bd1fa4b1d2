// Checked, owning wrappers for the HDF5 library's identifiers.
#pragma once

#include <hdf5.h>

#include <filesystem>
#include <string>
#include <vector>

#include "kernels/base/block.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io::hdf5 {

// Initializes HDF5 so that it prints no errors itself, and they reach the user once, through
// check(). A program should call this before MPI starts. MPI_Finalize would otherwise shut HDF5
// down, which crashes if a file has failed to close.
void start_library();

// Lets HDF5 read datasets that h5py has compressed with LZF. start_library() calls it.
void register_lzf_filter();

// Returns `result` unless it is negative, in which case it throws with HDF5's own message.
hid_t check(hid_t result, const char* action);

// Starts the library, runs `work`, and puts the path before the message of its failure.
template <class Work>
auto with_path_in_errors(const std::filesystem::path& path, const Work& work) {
  try {
    start_library();
    return work();
  } catch (const SharedError&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(path.string() + ": " + error.what());
  }
}

class Handle {
 public:
  Handle(hid_t id, const char* action) : id_(check(id, action)) {}
  Handle(Handle&& other) noexcept;
  Handle& operator=(Handle&&) = delete;
  ~Handle();

  // Closes the object and checks the result. A file needs this, since its last writes can fail as
  // it closes.
  void close();

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

Handle open_to_read(const std::filesystem::path& path);

// The HDF5 type of an array's elements. A complex number is a compound of the members `re` and
// `im`.
Handle make_type(const ArrayType& type, const std::string& re = "r", const std::string& im = "i");

H5T_class_t class_of(hid_t type);
std::size_t bytes_of(hid_t type);

// The entries of `values` along `axes`, in HDF5's order, which has the slowest axis first.
std::vector<hsize_t> in_file_order(const Index3& values, AxisSet axes);

Handle make_space(const std::vector<hsize_t>& shape);

std::vector<hsize_t> shape_of(hid_t dataset);
// Whether the file has a group or a dataset of that name.
bool has_object(hid_t file, const std::string& name);
bool has_group(hid_t file, const std::string& name);
// The dataset's space, with a box selected.
Handle select_box(hid_t dataset, const std::vector<hsize_t>& first,
                  const std::vector<hsize_t>& count);

}  // namespace quench::io::hdf5
