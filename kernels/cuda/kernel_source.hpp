// The CUDA text of an operation: its formulas, wrapped in the templates of kernels/cuda/device.
#pragma once

#include <string>

#include "kernels/cuda/formula_printer.hpp"
#include "kernels/cuda/ring_plan.hpp"
#include "kernels/cuda/sweep_shape.hpp"
#include "kernels/cuda/tile_plan.hpp"

namespace quench::cuda {

constexpr int kPointwiseThreads = 256;

// The text defines two kernels that take an Args: quench_run, and quench_finish for the totals.
struct KernelSource {
  FormulaPrinter printer;
  std::string text;
};

// What every kernel's text begins with: a device header, the types, and quench_finish.
std::string preamble(std::string_view header, const FormulaPrinter& printer,
                     std::span<const Fold> folds);

FormulaPrinter stencil_printer(const StencilSpec& spec);

KernelSource pointwise_source(const PointwiseSpec& spec, Contraction contraction);
KernelSource tile_source(const StencilSpec& spec, const TilePlan& plan);
KernelSource ring_source(const StencilSpec& spec, const RingPlan& plan);
KernelSource sweep_source(const SweepSpec& spec, const SweepShape& shape);

}  // namespace quench::cuda
