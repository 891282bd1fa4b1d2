// The part of a back end that turns the description of an operation into something that runs.
#pragma once

#include <memory>

#include "kernels/operations.hpp"

namespace quench {

class KernelCompiler {
 public:
  virtual ~KernelCompiler() = default;

  virtual std::unique_ptr<Operation> prepare(const PointwiseSpec& spec) = 0;
  virtual std::unique_ptr<Operation> prepare(const StencilSpec& spec) = 0;
  virtual std::unique_ptr<Operation> prepare(const SweepSpec& spec) = 0;
  virtual std::unique_ptr<Fft> prepare(const FftSpec& spec) = 0;

  // Joins sweeps that Backend::fuses(), for a block of `count` points. The result is null where
  // they would run as fast one after another.
  virtual std::unique_ptr<PlaneFusedSweeps> prepare_plane_fusion(std::span<const SweepSpec> sweeps,
                                                                 const Index3& count) = 0;

  // A map that copies the array in slot 1 to the array in slot 0. Their stride along x must be 1.
  virtual std::unique_ptr<Operation> prepare_copy(const ArrayType& to, const ArrayType& from);

  // Whether the back end can keep this stencil's temporaries on the chip, and gains by doing so.
  [[nodiscard]] virtual bool gains_by_fusing(const StencilSpec& spec) = 0;
};

}  // namespace quench
