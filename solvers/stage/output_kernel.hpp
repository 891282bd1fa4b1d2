// Writes a formula's values to host memory, for a file.
#pragma once

#include <map>
#include <memory>

#include "kernels/backend.hpp"

namespace quench {

// Single precision would turn an array beyond its range into infinities or zeros. Such an array is
// written in double instead.
class OutputKernel {
 public:
  // The one output of `spec` is the array, whose slot it declares in the precision that is wanted.
  OutputKernel(Backend& backend, PointwiseSpec spec);

  // The largest finite value of the array on a block, in magnitude; 0 if double is wanted anyway.
  double largest(const Launch& launch);
  // Chooses the precision for an array with that largest value.
  void fit(double largest);

  [[nodiscard]] const ArrayType& type() const { return spec_.arrays[spec_.outputs.front().slot]; }
  [[nodiscard]] Operation& operation() const { return *maps_.at(type().precision); }

 private:
  Backend* backend_;
  PointwiseSpec spec_;
  Precision wanted_;
  std::map<Precision, std::unique_ptr<Operation>> maps_;
  std::unique_ptr<Operation> find_largest_;
};

}  // namespace quench
