// Presents a dataset from any program in Quench's own form: with x fastest, with rising
// coordinates, and unpacked. A fault in the dataset throws a runtime_error.
#pragma once

#include "io/hdf5/dimensions.hpp"
#include "io/hdf5/encoding.hpp"
#include "io/resample/block_resampling.hpp"

namespace quench::io::hdf5 {

class InputDataset {
 public:
  InputDataset(hid_t file, const std::string& name, int grid_dimensions);

  [[nodiscard]] const Encoding& encoding() const { return encoding_; }
  [[nodiscard]] const std::vector<Dimension>& dimensions() const { return dimensions_; }
  // The axes along which the dataset has a dimension. Its shape is 1 along the others.
  [[nodiscard]] AxisSet axes() const { return axes_; }
  [[nodiscard]] const Index3& shape() const { return shape_; }
  // The rising coordinates along each axis, where the file has any.
  [[nodiscard]] const Coordinates& coordinates() const { return coordinates_; }
  // The faces of the cells along an axis, if the file lists them.
  [[nodiscard]] const std::vector<double>& faces(int axis) const { return faces_[axis]; }
  // The cells along an axis that has coordinates.
  [[nodiscard]] StoredCells cells(int axis) const;

  [[nodiscard]] AxisResampler::Values read(const Block& box) const;

 private:
  Handle dataset_;
  Encoding encoding_;
  std::vector<Dimension> dimensions_;
  AxisSet axes_ = 0;
  AxisSet falling_ = 0;  // the axes whose coordinates fall in the file
  Index3 shape_{1, 1, 1};
  Coordinates coordinates_;
  Coordinates faces_;
  AxisSet with_spacing_ = 0;  // the axes whose coordinates state the width of their cells
};

}  // namespace quench::io::hdf5
