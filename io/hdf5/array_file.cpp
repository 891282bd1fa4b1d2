#include "io/hdf5/array_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/hdf5/handle.hpp"
#include "solvers/errors.hpp"

namespace quench::io {
namespace {

using hdf5::check;
using hdf5::Handle;

std::vector<hsize_t> shape_of(hid_t dataset) {
  const Handle space(H5Dget_space(dataset), "to give a dataset's shape");
  std::vector<hsize_t> shape(check(H5Sget_simple_extent_ndims(space), "to give a dataset's shape"));
  check(H5Sget_simple_extent_dims(space, shape.data(), nullptr), "to give a dataset's shape");
  return shape;
}

class OpenArray {
 public:
  OpenArray(const std::filesystem::path& path, const std::string& name)
      : name_(name),
        file_(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "to open it"),
        dataset_(open_dataset(name)) {
    const Handle type(H5Dget_type(dataset_), "to give a dataset's type");
    const H5T_class_t kind = H5Tget_class(type);
    complex_ = kind == H5T_COMPOUND && H5Tget_member_index(type, "r") >= 0 &&
               H5Tget_member_index(type, "i") >= 0;
    if (!complex_ && kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM) {
      throw std::runtime_error(
          fmt::format("/{} holds neither real numbers nor the compound {{r, i}}", name));
    }
  }

  void require_on(const Grid& grid) const {
    const std::vector<hsize_t> found = shape_of(dataset_);
    const std::vector<hsize_t> needed = hdf5::in_file_order(grid.points, grid.dimensions);
    if (found != needed) {
      throw std::runtime_error(fmt::format(
          "/{} has the shape ({}), but a grid of {} points needs ({}), with x last", name_,
          fmt::join(found, ", "), grid.describe_shape(), fmt::join(needed, ", ")));
    }
    for (int axis = 0; axis < grid.dimensions; ++axis) require_coordinates(grid, axis);
  }

  void read(const Block& block, int dimensions, std::complex<double>* values) const {
    const Handle memory = hdf5::make_space(hdf5::in_file_order(block.count, dimensions));
    const Handle box = hdf5::select_box(dataset_, block.first, block.count, dimensions);
    std::vector<double> reals(complex_ ? 0 : block.points());
    check(H5Dread(dataset_, hdf5::make_type({complex_}), memory, box, H5P_DEFAULT,
                  complex_ ? static_cast<void*>(values) : reals.data()),
          "to read it");
    std::ranges::copy(reals, values);
  }

 private:
  [[nodiscard]] bool has(const std::string& name) const {
    return check(H5Lexists(file_, name.c_str(), H5P_DEFAULT), "to look for a dataset") > 0;
  }

  [[nodiscard]] Handle open_dataset(const std::string& name) const {
    if (!has(name)) throw std::runtime_error(fmt::format("there is no dataset /{}", name));
    return {H5Dopen2(file_, name.c_str(), H5P_DEFAULT), "to open a dataset"};
  }

  // An array of the right shape on another box would be stretched without a word.
  void require_coordinates(const Grid& grid, int axis) const {
    constexpr double kSlack =
        1e-3;  // of a cell; coordinates may have been stored in single precision
    if (!has(kAxisNames[axis])) return;
    const Handle dataset = open_dataset(kAxisNames[axis]);
    const Index n = grid.points[axis];
    if (shape_of(dataset) != std::vector<hsize_t>{static_cast<hsize_t>(n)}) {
      throw std::runtime_error(
          fmt::format("/{} does not list {} coordinates", kAxisNames[axis], n));
    }
    std::vector<double> stored(n);
    check(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, stored.data()),
          "to read coordinates");
    for (Index i = 0; i < n; ++i) {
      if (std::fabs(stored[i] - grid.coordinate(axis, i)) <= kSlack * grid.spacing(axis)) continue;
      throw std::runtime_error(fmt::format("/{} has {:g} where the grid has its point {:g}",
                                           kAxisNames[axis], stored[i], grid.coordinate(axis, i)));
    }
  }

  std::string name_;
  Handle file_;
  Handle dataset_;
  bool complex_ = false;
};

}  // namespace

ArrayFile open_array_file(const std::filesystem::path& path, const std::string& dataset,
                          const Grid& grid, const std::string& origin) {
  const std::string place = fmt::format("{} ({})", origin, path.string());
  const auto with_array = [=](const auto& work) {
    try {
      hdf5::silence_library();
      work(OpenArray(path, dataset));
    } catch (const std::runtime_error& error) {
      throw InputError(fmt::format("{}: {}", place, error.what()));
    }
  };
  with_array([&](const OpenArray& array) { array.require_on(grid); });
  return {place, [=](const Block& block, std::complex<double>* values) {
            with_array([&](const OpenArray& array) { array.read(block, grid.dimensions, values); });
          }};
}

}  // namespace quench::io
