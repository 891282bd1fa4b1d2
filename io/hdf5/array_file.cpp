#include "io/hdf5/array_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "io/block_resampling.hpp"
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

// HDF5 would say only that it has no folder of plugins.
void require_known_filters(hid_t dataset, const std::string& name) {
  const Handle storage(H5Dget_create_plist(dataset), "to give a dataset's storage");
  const hid_t filters = check(H5Pget_nfilters(storage), "to count a dataset's filters");
  for (unsigned i = 0; i < filters; ++i) {
    std::array<char, 32> label{};
    const H5Z_filter_t filter =
        H5Pget_filter2(storage, i, nullptr, nullptr, nullptr, label.size(), label.data(), nullptr);
    check(filter, "to name a dataset's filter");
    if (H5Zfilter_avail(filter) > 0) continue;
    throw std::runtime_error(
        fmt::format("/{} needs the filter {} \"{}\", which this HDF5 lacks; save it with gzip",
                    name, filter, label.data()));
  }
}

// Of the chunks that two planes of a dataset may lie in; 0 if it has none.
Index bytes_of_chunk_layers(hid_t dataset) {
  const Handle storage(H5Dget_create_plist(dataset), "to give a dataset's storage");
  if (check(H5Pget_layout(storage), "to give a dataset's storage") != H5D_CHUNKED) return 0;
  const std::vector<hsize_t> shape = shape_of(dataset);
  std::vector<hsize_t> chunk(shape.size());
  check(H5Pget_chunk(storage, static_cast<int>(chunk.size()), chunk.data()), "to give a chunk");
  const Handle type(H5Dget_type(dataset), "to give a dataset's type");
  hsize_t bytes = 2 * H5Tget_size(type) * chunk.front();
  for (std::size_t i = 1; i < shape.size(); ++i) bytes *= shape[i] + chunk[i];
  return static_cast<Index>(bytes);
}

class OpenFile {
 public:
  explicit OpenFile(const std::filesystem::path& path)
      : file_(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "to open it") {}

  // A name whose group is missing gives an error, and not a no.
  [[nodiscard]] bool has(const std::string& name) const {
    return H5Lexists(file_, name.c_str(), H5P_DEFAULT) > 0;
  }

  [[nodiscard]] Handle open(const std::string& name, hid_t access = H5P_DEFAULT) const {
    if (!has(name)) throw std::runtime_error(fmt::format("there is no dataset /{}", name));
    return {H5Dopen2(file_, name.c_str(), access), "to open a dataset"};
  }

  // With HDF5's own small cache, each plane would decompress all the chunks that it cuts.
  [[nodiscard]] Handle open_for_planes(const std::string& name) const {
    constexpr Index kMostCachedBytes = Index{1} << 30;
    constexpr std::size_t kSlotsOfCache = 100'003;  // a prime
    const Index bytes = std::min(bytes_of_chunk_layers(open(name)), kMostCachedBytes);
    const Handle access(H5Pcreate(H5P_DATASET_ACCESS), "to make a list of properties");
    check(H5Pset_chunk_cache(access, kSlotsOfCache, bytes, 0), "to size its cache");
    return open(name, access);
  }

  [[nodiscard]] ArrayForm form_of(const std::string& name) const {
    const Handle dataset = open(name);
    require_known_filters(dataset, name);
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

class OpenArray {
 public:
  explicit OpenArray(const StoredArray& array, Coordinates stored)
      : file_(array.path),
        form_(file_.form_of(array.dataset)),
        dataset_(file_.open_for_planes(array.dataset)),
        stored_(std::move(stored)),
        periodic_(array.periodic) {
    if (array.mask.empty() || stored_ == Coordinates{} || !file_.has(array.mask)) return;
    if (shape_of(file_.open(array.mask)) != shape_of(dataset_)) return;
    mask_form_ = file_.form_of(array.mask);
    mask_.emplace(file_.open_for_planes(array.mask));
  }

  // Values near the mask's edge come from its inside alone, where that has any.
  [[nodiscard]] AxisResampler::Values read(const Grid& grid, const Block& block,
                                           Quantity quantity) const {
    const auto plain = [&](const Block& box) { return read_box(dataset_, form_, box); };
    AxisResampler::Values values = resample_block(plain, stored_, periodic_, grid, block, quantity);
    if (!mask_) return values;
    const auto masked = [&, &mask = *mask_](const Block& box) {
      AxisResampler::Values inside = plain(box);
      std::ranges::transform(
          inside, read_box(mask, mask_form_, box), inside.begin(),
          [](auto value, auto kept) { return kept == 0.0 ? AxisResampler::kGap : value; });
      return inside;
    };
    std::ranges::transform(
        resample_block(masked, stored_, periodic_, grid, block, quantity), values, values.begin(),
        [](auto inside, auto any) { return std::isnan(inside.real()) ? any : inside; });
    return values;
  }

 private:
  OpenFile file_;
  ArrayForm form_;
  Handle dataset_;
  Coordinates stored_;
  AxisSet periodic_;
  ArrayForm mask_form_{};
  std::optional<Handle> mask_;
};

std::string place_of(const StoredArray& array) {
  return fmt::format("{} ({})", array.origin, array.path.string());
}

template <class Work>
auto blaming(const StoredArray& array, const Work& work) {
  try {
    hdf5::start_library();
    return work();
  } catch (const std::runtime_error& error) {
    throw InputError(fmt::format("{}: {}", place_of(array), error.what()));
  }
}

}  // namespace

std::optional<ArrayForm> find_array(const StoredArray& array) {
  return blaming(array, [&] {
    const OpenFile file(array.path);
    return file.has(array.dataset) ? std::optional(file.form_of(array.dataset)) : std::nullopt;
  });
}

ArrayFile open_array_file(const StoredArray& array, const Grid& grid, Quantity quantity) {
  const Coordinates stored = blaming(array, [&] {
    const OpenFile file(array.path);
    static_cast<void>(file.form_of(array.dataset));
    return file.other_coordinates(array.dataset, grid);
  });
  const auto open = [=]() -> ArrayFile::Reader {
    const auto source = blaming(array, [&] { return std::make_shared<OpenArray>(array, stored); });
    return [=](const Block& block, std::complex<double>* values) {
      std::ranges::copy(blaming(array, [&] { return source->read(grid, block, quantity); }),
                        values);
    };
  };
  return {place_of(array), open};
}

}  // namespace quench::io
