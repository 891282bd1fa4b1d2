#include "io/hdf5/input_dataset.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/file/output_grid.hpp"
#include "io/hdf5/attributes.hpp"

namespace quench::io::hdf5 {
namespace {

Handle open_dataset(hid_t file, const std::string& name, hid_t access = H5P_DEFAULT) {
  if (!has_object(file, name))
    throw std::runtime_error(fmt::format("there is no dataset /{}", name));
  try {
    return {H5Dopen2(file, name.c_str(), access), "to open a dataset"};
  } catch (const std::runtime_error& error) {
    if (std::string_view(error.what()).find("datatype") == std::string_view::npos) throw;
    throw std::runtime_error(fmt::format(
        "/{} has a type that HDF5 {}.{} does not know, such as HDF5 2's complex numbers; save "
        "those as the compound {{r, i}} ({})",
        name, H5_VERS_MAJOR, H5_VERS_MINOR, error.what()));
  }
}

// An upper bound on the bytes of the chunks that two planes of a dataset cut, or 0 if it is not
// chunked.
Index bytes_of_chunk_layers(hid_t dataset) {
  const Handle storage(H5Dget_create_plist(dataset), "to give a dataset's storage");
  if (check(H5Pget_layout(storage), "to give a dataset's storage") != H5D_CHUNKED) return 0;
  const std::vector<hsize_t> shape = shape_of(dataset);
  std::vector<hsize_t> chunk(shape.size());
  check(H5Pget_chunk(storage, static_cast<int>(chunk.size()), chunk.data()), "to give a chunk");
  const Handle type(H5Dget_type(dataset), "to give a dataset's type");
  hsize_t most = 0;
  for (std::size_t across = 0; across < shape.size(); ++across) {
    hsize_t bytes = 2 * bytes_of(type);
    for (std::size_t i = 0; i < shape.size(); ++i) bytes *= chunk[i] + (i == across ? 0 : shape[i]);
    most = std::max(most, bytes);
  }
  return static_cast<Index>(most);
}

// Opens a dataset with a chunk cache large enough to read it by planes. With HDF5's small default
// cache, each plane would decompress all the chunks that it cuts.
Handle open_for_planes(hid_t file, const std::string& name) {
  constexpr Index kMaxCachedBytes = Index{1} << 30;
  constexpr std::size_t kSlotsOfCache = 100'003;  // a prime
  const Index bytes = std::min(bytes_of_chunk_layers(open_dataset(file, name)), kMaxCachedBytes);
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS), "to make a list of properties");
  check(H5Pset_chunk_cache(access, kSlotsOfCache, bytes, 0), "to size its cache");
  return open_dataset(file, name, access);
}

// Reads a dimension's coordinates, in the file's order. They may be a row or a column of a matrix,
// as MATLAB stores them.
std::vector<double> read_coordinates(hid_t file, const Dimension& dimension) {
  const std::string& path = dimension.coordinates;
  const Handle dataset = open_dataset(file, path);
  const std::vector<hsize_t> shape = shape_of(dataset);
  const auto others = std::ranges::count(shape, 1) + (dimension.length == 1 ? 0 : 1);
  if (dimension.length == 0 || dimension.length > kMaxPointsOnAxis ||
      std::ranges::count(shape, dimension.length) == 0 || others != std::ssize(shape)) {
    throw std::runtime_error(fmt::format(
        "{} must list the {} coordinates along that axis, of which there may be 1 to 2^26; x is "
        "the dataset's last axis",
        path, dimension.length));
  }
  std::vector<double> values;
  for (const std::complex<double>& value :
       Encoding(dataset, path.substr(1)).read(dataset, std::vector<hsize_t>(shape.size()), shape))
    values.push_back(value.real());
  return values;
}

// Reads the faces that are stored beside the rising coordinates `points`, if there are any.
std::vector<double> read_faces(hid_t file, const Dimension& dimension,
                               const std::vector<double>& points) {
  const Dimension of_faces{.length = dimension.length + 1,
                           .coordinates = dimension.coordinates + kFacesSuffix};
  if (!has_object(file, of_faces.coordinates)) return {};
  std::vector<double> faces = read_coordinates(file, of_faces);
  if (faces.front() > faces.back()) std::ranges::reverse(faces);
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (faces[i] < points[i] && points[i] < faces[i + 1] && std::isfinite(faces[i + 1] - faces[i]))
      continue;
    throw std::runtime_error(fmt::format("each coordinate in {} must lie between two faces in {}",
                                         dimension.coordinates, of_faces.coordinates));
  }
  return faces;
}

}  // namespace

InputDataset::InputDataset(hid_t file, const std::string& name, int grid_dimensions)
    : dataset_(open_for_planes(file, name)),
      encoding_(dataset_, name),
      dimensions_(dimensions_of(file, dataset_, name, grid_dimensions)) {
  for (const Dimension& dimension : dimensions_) {
    if (!dimension.axis) continue;
    const int axis = *dimension.axis;
    axes_ |= axis_bit(axis);
    shape_[axis] = static_cast<Index>(dimension.length);
    if (dimension.coordinates.empty()) continue;
    std::vector<double>& along = coordinates_[axis] = read_coordinates(file, dimension);
    if (along.front() > along.back()) {
      falling_ |= axis_bit(axis);
      std::ranges::reverse(along);
    }
    if (!std::isfinite(along.back() - along.front()) ||
        std::ranges::adjacent_find(along, [](double a, double b) { return !(a < b); }) !=
            along.end()) {
      throw std::runtime_error(
          fmt::format("the coordinates in {} must rise or fall throughout", dimension.coordinates));
    }
    faces_[axis] = read_faces(file, dimension, along);
    if (has_attribute(open_dataset(file, dimension.coordinates), "spacing"))
      with_spacing_ |= axis_bit(axis);
  }
}

StoredCells InputDataset::cells(int axis) const {
  if (!faces_[axis].empty()) return {coordinates_[axis], faces_[axis]};
  StoredCells cells = StoredCells::around(coordinates_[axis]);
  cells.are_guessed = !(with_spacing_ & axis_bit(axis));
  return cells;
}

AxisResampler::Values InputDataset::read(const Block& box) const {
  std::vector<hsize_t> first(dimensions_.size(), 0);
  std::vector<hsize_t> count(dimensions_.size(), 1);
  // Where the box's points lie among the values as the file orders them.
  Index3 strides{};
  Index start = 0;
  Index stride = 1;
  for (std::size_t i = dimensions_.size(); i-- > 0;) {
    if (!dimensions_[i].axis) continue;
    const int axis = *dimensions_[i].axis;
    const bool falls = (falling_ & axis_bit(axis)) != 0;
    first[i] = falls ? shape_[axis] - box.first[axis] - box.count[axis] : box.first[axis];
    count[i] = box.count[axis];
    strides[axis] = falls ? -stride : stride;
    start += falls ? stride * (box.count[axis] - 1) : 0;
    stride *= box.count[axis];
  }
  const AxisResampler::Values stored = encoding_.read(dataset_, first, count);
  AxisResampler::Values values;
  values.reserve(stored.size());
  for (Index z = 0; z < box.count[2]; ++z) {
    for (Index y = 0; y < box.count[1]; ++y) {
      for (Index x = 0; x < box.count[0]; ++x)
        values.push_back(stored[start + x * strides[0] + y * strides[1] + z * strides[2]]);
    }
  }
  return values;
}

}  // namespace quench::io::hdf5
