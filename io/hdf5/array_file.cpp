#include "io/hdf5/array_file.hpp"

#include <fmt/ranges.h>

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

using Coordinates = std::array<std::vector<double>, kAxes>;

std::vector<double> coordinates_of(const Grid& grid, int axis, Index first, Index count) {
  std::vector<double> all(count);
  for (Index i = 0; i < count; ++i) all[i] = grid.coordinate(axis, first + i);
  return all;
}

class OpenFile {
 public:
  explicit OpenFile(const std::filesystem::path& path)
      : file_(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "to open it") {}

  // A name whose group is missing gives an error, and not a no.
  [[nodiscard]] bool has(const std::string& name) const {
    return H5Lexists(file_, name.c_str(), H5P_DEFAULT) > 0;
  }

  [[nodiscard]] Handle open(const std::string& name) const {
    if (!has(name)) throw std::runtime_error(fmt::format("there is no dataset /{}", name));
    return {H5Dopen2(file_, name.c_str(), H5P_DEFAULT), "to open a dataset"};
  }

  [[nodiscard]] ArrayForm form_of(const std::string& name) const {
    const Handle dataset = open(name);
    const Handle type(H5Dget_type(dataset), "to give a dataset's type");
    const H5T_class_t kind = H5Tget_class(type);
    const bool complex = kind == H5T_COMPOUND && H5Tget_member_index(type, "r") >= 0 &&
                         H5Tget_member_index(type, "i") >= 0;
    if (!complex && kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM) {
      throw std::runtime_error(
          fmt::format("/{} holds neither real numbers nor the compound {{r, i}}", name));
    }
    return {static_cast<int>(shape_of(dataset).size()), complex};
  }

  // Those of the dataset's points; empty along an axis where they are the grid's.
  [[nodiscard]] Coordinates other_coordinates(const std::string& name, const Grid& grid) const {
    const std::vector<hsize_t> found = shape_of(open(name));
    const std::vector<hsize_t> needed =
        hdf5::in_file_order(grid.points, first_axes(grid.dimensions));
    Coordinates stored;
    for (int axis = 0; axis < grid.dimensions; ++axis) {
      const std::size_t place = grid.dimensions - 1 - axis;
      if (found.size() != needed.size() ||
          (found[place] != needed[place] && !has(kAxisNames[axis]))) {
        throw std::runtime_error(fmt::format(
            "/{} has the shape ({}), but a grid of {} points needs ({}), with x last{}", name,
            fmt::join(found, ", "), grid.describe_shape(), fmt::join(needed, ", "),
            found.size() == needed.size()
                ? "; or store its coordinates beside it, to have it resampled"
                : ""));
      }
      if (has(kAxisNames[axis])) stored[axis] = read_coordinates(axis, found[place]);
      if (lie_on(grid, axis, stored[axis])) stored[axis].clear();
    }
    return stored;
  }

 private:
  static bool lie_on(const Grid& grid, int axis, const std::vector<double>& coordinates) {
    constexpr double kSlack = 1e-3;  // of a cell; they may have been stored in single precision
    return std::ranges::equal(
        coordinates, coordinates_of(grid, axis, 0, grid.points[axis]),
        [&](double a, double b) { return std::fabs(a - b) <= kSlack * grid.spacing(axis); });
  }

  [[nodiscard]] std::vector<double> read_coordinates(int axis, hsize_t count) const {
    const Handle dataset = open(kAxisNames[axis]);
    if (count == 0 || count > kMaxPointsOnAxis || shape_of(dataset) != std::vector{count}) {
      throw std::runtime_error(fmt::format(
          "/{} must list the {} coordinates along that axis, of which there may be 1 to 2^26; x is "
          "the dataset's last axis",
          kAxisNames[axis], count));
    }
    std::vector<double> stored(count);
    check(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, stored.data()),
          "to read coordinates");
    if (!std::isfinite(stored.back() - stored.front()) ||
        std::ranges::adjacent_find(stored, [](double a, double b) { return !(a < b); }) !=
            stored.end()) {
      throw std::runtime_error(fmt::format("the coordinates in /{} must rise", kAxisNames[axis]));
    }
    return stored;
  }

  Handle file_;
};

AxisResampler::Values read_box(hid_t dataset, const ArrayForm& form, const Block& box) {
  const Handle memory =
      hdf5::make_space(hdf5::in_file_order(box.count, first_axes(form.dimensions)));
  const Handle selection =
      hdf5::select_box(dataset, box.first, box.count, first_axes(form.dimensions));
  AxisResampler::Values values(box.points());
  std::vector<double> reals(form.complex ? 0 : box.points());
  check(H5Dread(dataset, hdf5::make_type({form.complex}), memory, selection, H5P_DEFAULT,
                form.complex ? static_cast<void*>(values.data()) : reals.data()),
        "to read it");
  std::ranges::copy(reals, values.begin());
  return values;
}

// A plane of the file at a time, because it may be much finer than the grid.
AxisResampler::Values read_resampled(const std::function<AxisResampler::Values(const Block&)>& read,
                                     const Coordinates& stored, const Grid& grid,
                                     const Block& block, Quantity quantity) {
  std::array<std::optional<AxisResampler>, kAxes> resamplers;
  Block box = block;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (stored[axis].empty()) continue;
    const AxisResampler& along = resamplers[axis].emplace(
        stored[axis], coordinates_of(grid, axis, block.first[axis], block.count[axis]), quantity);
    box.first[axis] = along.first();
    box.count[axis] = along.count();
  }
  AxisResampler::Values planes;
  for (Index z = 0; z < box.count[2]; ++z) {
    AxisResampler::Values plane = read(box.slice(2, z, 1));
    if (resamplers[0]) plane = resamplers[0]->apply(plane, 1);
    if (resamplers[1]) plane = resamplers[1]->apply(plane, block.count[0]);
    planes.insert(planes.end(), plane.begin(), plane.end());
  }
  return resamplers[2] ? resamplers[2]->apply(planes, block.count[0] * block.count[1]) : planes;
}

// Values near the mask's edge come from its inside alone, where that has any.
AxisResampler::Values read_on_grid(const OpenFile& file, const StoredArray& array,
                                   const Coordinates& stored, const Grid& grid, const Block& block,
                                   Quantity quantity) {
  const Handle dataset = file.open(array.dataset);
  const ArrayForm form = file.form_of(array.dataset);
  const auto plain = [&](const Block& box) { return read_box(dataset, form, box); };
  AxisResampler::Values values = read_resampled(plain, stored, grid, block, quantity);
  if (array.mask.empty() || stored == Coordinates{} || !file.has(array.mask)) return values;
  const Handle mask = file.open(array.mask);
  if (shape_of(mask) != shape_of(dataset)) return values;
  const auto masked = [&](const Block& box) {
    AxisResampler::Values inside = plain(box);
    std::ranges::transform(
        inside, read_box(mask, file.form_of(array.mask), box), inside.begin(),
        [](auto value, auto kept) { return kept == 0.0 ? AxisResampler::kGap : value; });
    return inside;
  };
  std::ranges::transform(
      read_resampled(masked, stored, grid, block, quantity), values, values.begin(),
      [](auto inside, auto any) { return std::isnan(inside.real()) ? any : inside; });
  return values;
}

std::string place_of(const StoredArray& array) {
  return fmt::format("{} ({})", array.origin, array.path.string());
}

template <class Work>
auto with_file(const StoredArray& array, const Work& work) {
  try {
    hdf5::start_library();
    return work(OpenFile(array.path));
  } catch (const std::runtime_error& error) {
    throw InputError(fmt::format("{}: {}", place_of(array), error.what()));
  }
}

}  // namespace

std::optional<ArrayForm> find_array(const StoredArray& array) {
  return with_file(array, [&](const OpenFile& file) {
    return file.has(array.dataset) ? std::optional(file.form_of(array.dataset)) : std::nullopt;
  });
}

ArrayFile open_array_file(const StoredArray& array, const Grid& grid, Quantity quantity) {
  const Coordinates stored = with_file(array, [&](const OpenFile& file) {
    static_cast<void>(file.form_of(array.dataset));
    return file.other_coordinates(array.dataset, grid);
  });
  return {place_of(array), [=](const Block& block, std::complex<double>* values) {
            with_file(array, [&](const OpenFile& file) {
              std::ranges::copy(read_on_grid(file, array, stored, grid, block, quantity), values);
            });
          }};
}

}  // namespace quench::io
