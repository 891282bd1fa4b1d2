#include "io/hdf5/array_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "io/hdf5/attributes.hpp"
#include "io/hdf5/input_dataset.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/mesh/chunks.hpp"

namespace quench::io {
namespace {

using hdf5::Dimension;
using hdf5::InputDataset;
using hdf5::open_to_read;

// The dataset of a StoredArray, and its mask if the file has one that fits.
struct OpenArray {
  explicit OpenArray(const StoredArray& array)
      : file(open_to_read(array.path)), values(file, array.dataset, array.grid.dimensions) {
    if (array.mask.empty() || !hdf5::has_object(file, array.mask)) return;
    const hdf5::Handle candidate(H5Dopen2(file, array.mask.c_str(), H5P_DEFAULT),
                                 "to open a dataset");
    if (std::ranges::equal(hdf5::shape_of(candidate), values.dimensions(), {}, {},
                           &Dimension::length))
      mask.emplace(file, array.mask, array.grid.dimensions);
    if (mask && mask->shape() != values.shape()) mask.reset();
  }

  hdf5::Handle file;
  InputDataset values;
  std::optional<InputDataset> mask;
};

// An ensemble's first axis must not pass for an axis of the grid.
void require_one_run(const OpenArray& array, const std::string& dataset) {
  if (!hdf5::has_attribute(array.file, "first_axis") || dataset.find('/', 1) != std::string::npos)
    return;
  const std::vector<Dimension>& dimensions = array.values.dimensions();
  if (dimensions.size() < 2 || dimensions.front().length == 1) return;
  throw std::runtime_error(fmt::format(
      "this is an ensemble's file, in which /{} holds {} fields. Select one in Python, and save it "
      "with quench.write_arrays",
      dataset, dimensions.front().length));
}

bool lie_on(const Grid& grid, int axis, const std::vector<double>& coordinates) {
  constexpr double kTolerance = 1e-3;  // in cells; coordinates may be in single precision
  if (std::ssize(coordinates) != grid.points[axis]) return false;
  for (Index i = 0; i < grid.points[axis]; ++i) {
    const double width = grid.width(axis, static_cast<double>(i)).constant();
    if (std::fabs(coordinates[i] - grid.coordinate(axis, i)) > kTolerance * width) return false;
  }
  return true;
}

// The coordinates of the dataset's points, without those of any axis where they are the grid's.
Coordinates coordinates_to_resample(const StoredArray& array, const InputDataset& dataset) {
  const Grid& grid = array.grid;
  std::vector<hsize_t> shape;
  bool has_room = dataset.axes() != 0;
  for (const Dimension& dimension : dataset.dimensions()) {
    shape.push_back(dimension.length);
    has_room &= dimension.axis || dimension.length == 1;
  }
  Coordinates stored = dataset.coordinates();
  for (int axis = 0; axis < kAxes; ++axis) {
    if (has_room && (dataset.shape()[axis] == grid.points[axis] || !stored[axis].empty())) {
      if (lie_on(grid, axis, stored[axis])) stored[axis].clear();
      continue;
    }
    throw std::runtime_error(
        fmt::format("/{} has the shape ({}), but a grid of {} points needs ({}), with x last{}",
                    array.dataset, fmt::join(shape, ", "), grid.describe_shape(),
                    fmt::join(hdf5::in_file_order(grid.points, first_axes(grid.dimensions)), ", "),
                    has_room && (dataset.axes() & axis_bit(axis))
                        ? "; or store its coordinates beside it, to have it resampled"
                        : ""));
  }
  for (const Dimension& dimension : dataset.dimensions()) {
    if (!dimension.axis_is_guessed || stored[dimension.axis.value()].empty()) continue;
    throw std::runtime_error(fmt::format(
        "the coordinates of the dimension '{}' of /{} are not the grid's, and its name tells no "
        "axis; call it x, y or z",
        dimension.name, array.dataset));
  }
  return stored;
}

// Throws if the grid would see nothing but the array's edge, or a single one of its cells. A
// mismatch of units is the usual cause.
void require_overlap(const Grid& grid, const Coordinates& stored, const InputDataset& dataset) {
  std::optional<int> missed;
  bool is_within_a_cell = true;
  int last_axis = -1;
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::vector<double>& at = stored[axis];
    if (at.size() < 2) {
      is_within_a_cell &= dataset.shape()[axis] == 1;
      continue;
    }
    last_axis = axis;
    const std::vector<double> faces = dataset.cells(axis).faces;
    const double lower = faces.front();
    const double upper = faces.back();
    const auto points = static_cast<double>(grid.points[axis]);
    const double points_inside = std::min(std::floor(grid.index_of(axis, upper)), points - 1) -
                                 std::max(std::ceil(grid.index_of(axis, lower)), 0.0) + 1;
    // An axis of one or two points stands for all of its length.
    const bool overlaps = lower < grid.upper[axis] && upper > grid.lower[axis];
    if (points > 2 ? points_inside < 2 : !overlaps) missed = axis;
    const auto above =
        std::clamp(std::ranges::upper_bound(at, grid.lower[axis]), at.begin() + 1, at.end() - 1);
    is_within_a_cell &= 2 * grid.length(axis) < *above - *std::prev(above);
  }
  if (!missed && (!is_within_a_cell || last_axis < 0)) return;
  const int axis = missed.value_or(last_axis);
  throw std::runtime_error(fmt::format(
      "its {} runs from {:g} to {:g}, so {} box, [{:g}, {:g}]. Are the two in the same units?",
      kAxisNames[axis], stored[axis].front(), stored[axis].back(),
      missed ? "it misses the points of the" : "half of one of its cells would hold the whole",
      grid.lower[axis], grid.upper[axis]));
}

// The periodic axes along which the array's points fill one period of the box, at any offset. That
// includes NumPy's grids for FFTs, which have a point on the lower face and none on the upper.
AxisSet repeating_axes(const StoredArray& array, const Coordinates& stored) {
  constexpr double kTolerance = 0.01;  // in cells
  if (array.is_from_this_run) return array.periodic;
  AxisSet axes = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::vector<double>& at = stored[axis];
    if (at.size() < 2 || !is_evenly_spaced(at)) continue;
    const auto count = static_cast<double>(at.size());
    const double spacing = (at.back() - at.front()) / (count - 1);
    if (std::fabs(count * spacing - array.grid.length(axis)) <= kTolerance * spacing)
      axes |= axis_bit(axis);
  }
  return axes & array.periodic;
}

// Interpolates one block. Near the edge of a mask, a value is interpolated only from points inside
// the mask, if there are any.
AxisResampler::Values interpolated(const OpenArray& array, const Coordinates& stored,
                                   AxisSet repeating, const Grid& grid, const Block& block,
                                   Extension extension) {
  if (extension == Extension::kClamp && array.values.encoding().has_labels())
    extension = Extension::kNearest;
  for (const int axis : axes_in(repeating)) {
    if (stored[axis].size() > 1 && !is_evenly_spaced(stored[axis])) repeating &= ~axis_bit(axis);
  }
  const auto plain = [&](const Block& box) { return array.values.read(box); };
  AxisResampler::Values values = resample_block(plain, stored, repeating, grid, block, extension);
  if (!array.mask || stored == Coordinates{} || extension == Extension::kNearest) return values;
  const auto masked = [&, &mask = *array.mask](const Block& box) {
    AxisResampler::Values inside = plain(box);
    std::ranges::transform(inside, mask.read(box), inside.begin(), [](auto value, auto kept) {
      return kept == 0.0 ? AxisResampler::kMissing : value;
    });
    return inside;
  };
  std::ranges::transform(
      resample_block(masked, stored, repeating, grid, block, Extension::kClampMasked), values,
      values.begin(),
      [](auto inside, auto any) { return std::isnan(inside.real()) ? any : inside; });
  return values;
}

CellsByAxis cells_to_remap(const InputDataset& dataset, const Coordinates& stored) {
  CellsByAxis cells;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!stored[axis].empty()) cells[axis] = dataset.cells(axis);
  }
  return cells;
}

// Remaps one block, leaving out NaN and the cells outside the mask. The mean of a cell that meets
// no other is interpolated, and so takes the values of the nearest cells inside the mask.
AxisResampler::Values remapped(const OpenArray& array, const Coordinates& stored, AxisSet repeating,
                               const Grid& grid, const Block& block, Extension extension) {
  const double sign = extension == Extension::kHighest ? -1 : 1;
  const auto with_shares = [&](const Block& box) {
    AxisResampler::Values values = array.values.read(box);
    const AxisResampler::Values mask = array.mask ? array.mask->read(box) : AxisResampler::Values();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double weight = mask.empty() ? 1 : mask[i].real();
      const bool is_weighted = extension == Extension::kWeighted || weight == 0;
      values[i] = with_share(sign * values[i].real(), is_weighted ? weight : 1);
    }
    return values;
  };
  const CellsByAxis cells = cells_to_remap(array.values, stored);
  if (extension == Extension::kConserve || extension == Extension::kWeighted) {
    return with_gaps_filled(remap_block(with_shares, cells, repeating, grid, block), [&] {
      return interpolated(array, stored, repeating, grid, block, Extension::kClamp);
    });
  }
  AxisResampler::Values extremes =
      remap_block(with_shares, cells, repeating, grid, block, AxisRemapper::Takes::kLowest);
  for (std::complex<double>& value : extremes) value = sign * value.real();
  return extremes;
}

AxisResampler::Values resampled(const OpenArray& array, const Coordinates& stored,
                                AxisSet repeating, const Grid& grid, const Block& block,
                                Extension extension) {
  if (extension < Extension::kConserve)
    return interpolated(array, stored, repeating, grid, block, extension);
  const hdf5::Encoding& encoding = array.values.encoding();
  if (stored == Coordinates{} || encoding.has_labels() || encoding.is_complex())
    return interpolated(array, stored, repeating, grid, block, Extension::kClamp);
  return remapped(array, stored, repeating, grid, block, extension);
}

// This rank's share of the checksum of the values, as complex doubles with x fastest.
Checksum share_of_checksum(const Communicator& ranks, const InputDataset& dataset) {
  constexpr Index kValuesPerRead = Index{1} << 20;
  const Index3& shape = dataset.shape();
  const std::vector<Block> pieces = chunks_of({.count = shape}, kValuesPerRead);
  const Index share = ceil_div(std::ssize(pieces), Index{ranks.size()});
  Checksum sum = 0;
  for (Index i = share * ranks.rank(); i < std::min(share * (ranks.rank() + 1), std::ssize(pieces));
       ++i) {
    const Block& piece = pieces[i];
    const AxisResampler::Values values = dataset.read(piece);
    for (Index row = 0; row < piece.count[1] * piece.count[2]; ++row) {
      const Index y = piece.first[1] + row % piece.count[1];
      const Index z = piece.first[2] + row / piece.count[1];
      sum += checksum_of(
          std::as_bytes(std::span(values).subspan(row * piece.count[0], piece.count[0])),
          ArrayType{}.element_bytes() * (piece.first[0] + shape[0] * (y + shape[1] * z)));
    }
  }
  return sum;
}

std::string origin_of(const StoredArray& array) {
  return fmt::format("{} ({})", array.origin, array.path.string());
}

// Runs `work`, and turns its failure into an InputError that names the array.
template <class Work>
auto with_origin_in_errors(const StoredArray& array, const Work& work) {
  try {
    hdf5::start_library();
    return work();
  } catch (const std::runtime_error& error) {
    throw InputError(fmt::format("{}: {}", origin_of(array), error.what()));
  }
}

}  // namespace

std::optional<ArrayForm> find_array(const StoredArray& array) {
  return with_origin_in_errors(array, [&]() -> std::optional<ArrayForm> {
    const hdf5::Handle file = open_to_read(array.path);
    if (!hdf5::has_object(file, array.dataset)) return std::nullopt;
    const InputDataset dataset(file, array.dataset, array.grid.dimensions);
    return ArrayForm{dataset.axes() != 0 ? dataset.axes() : kAllAxes,
                     dataset.encoding().is_complex(), dataset.encoding().has_labels()};
  });
}

ArrayFile open_array_file(const StoredArray& array, Extension extension) {
  const Coordinates stored = with_origin_in_errors(array, [&] {
    const OpenArray source(array);
    require_one_run(source, array.dataset);
    Coordinates coordinates = coordinates_to_resample(array, source.values);
    if (!array.is_from_this_run) require_overlap(array.grid, coordinates, source.values);
    return coordinates;
  });
  const AxisSet repeating = repeating_axes(array, stored);
  const auto open = [=]() -> ArrayFile::Reader {
    const auto source =
        with_origin_in_errors(array, [&] { return std::make_shared<OpenArray>(array); });
    return [=](const Block& block, std::complex<double>* values) {
      const auto stored_values = [&](const Block& box) { return source->values.read(box); };
      const auto read = [&] {
        if (array.series)
          return resample_series(stored_values, stored, *array.series, array.grid, block);
        return resampled(*source, stored, repeating, array.grid, block, extension);
      };
      std::ranges::copy(with_origin_in_errors(array, read), values);
    };
  };
  return {origin_of(array), open};
}

Grid grid_that_resolves(const StoredArray& array) {
  return with_origin_in_errors(array, [&] {
    const OpenArray source(array);
    const Coordinates stored = coordinates_to_resample(array, source.values);
    return at_stored_resolution(array.grid, cells_to_remap(source.values, stored));
  });
}

Checksum checksum_of(const Communicator& ranks, const StoredArray& array) {
  Checksum share = 0;
  std::vector<Checksum> parts;
  ranks.run_or_fail_together([&] {
    with_origin_in_errors(array, [&] {
      const OpenArray source(array);
      share = share_of_checksum(ranks, source.values);
      if (source.mask) share += 3 * share_of_checksum(ranks, *source.mask);
      parts.assign(source.values.shape().begin(), source.values.shape().end());
      for (const std::vector<double>& along : source.values.coordinates())
        parts.push_back(checksum_of(std::as_bytes(std::span(along)), 0));
      for (int axis = 0; axis < kAxes; ++axis) {
        const std::vector<double>& faces = source.values.faces(axis);
        if (!faces.empty()) parts.push_back(checksum_of(std::as_bytes(std::span(faces)), 0));
      }
      parts.push_back(source.values.encoding().has_labels() ? 1 : 0);
    });
  });
  parts.push_back(ranks.sum(share));
  return checksum_of(std::as_bytes(std::span(parts)), 0);
}

}  // namespace quench::io
