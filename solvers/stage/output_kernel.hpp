// Writes a formula's values to host memory, for a file.
#pragma once

#include <map>
#include <optional>

#include "solvers/exec/kernel.hpp"

namespace quench {

// Single precision would turn an array beyond its range into infinities or zeros. Such an array is
// written in double instead.
class OutputKernel {
 public:
  OutputKernel(Domain& domain, Value value, Precision wanted);

  // The formula's largest finite magnitude on a block, or 0 if double is wanted anyway. A
  // batch gives that of a member that needs double, if any does.
  double largest(const Block& block, const Bindings& bindings);
  // Chooses the precision for an array with that largest magnitude.
  void fit(double largest);
  [[nodiscard]] const ArrayType& type() const { return type_; }

  // Writes the values on `chunk` densely to `host`, for one member after another, and waits for
  // them.
  void write(const Block& chunk, const Bindings& bindings, std::byte* host);

 private:
  Domain* domain_;
  Value value_;
  Precision wanted_;
  ArrayType type_;
  std::map<Precision, Kernel> writers_;
  std::optional<Kernel> find_largest_;
};

}  // namespace quench
