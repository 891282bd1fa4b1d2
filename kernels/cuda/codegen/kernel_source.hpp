// The CUDA text of an operation: its formulas, wrapped in the templates of kernels/cuda/device.
#pragma once

#include <string>

#include "kernels/cuda/codegen/formula_printer.hpp"
#include "kernels/cuda/plan/launch_geometry.hpp"
#include "kernels/cuda/plan/module_source.hpp"
#include "kernels/cuda/plan/plane_fusion_plan.hpp"
#include "kernels/cuda/plan/register_stencil_plan.hpp"
#include "kernels/cuda/plan/shared_stencil_plan.hpp"
#include "kernels/cuda/plan/sweep_plan.hpp"

namespace quench::cuda {

struct KernelSource {
  FormulaPrinter printer;
  ModuleSource module;
};

struct RelaySource {
  std::vector<FormulaPrinter> printers;  // these two have an entry for each leg
  std::vector<int> bodies;
  ModuleSource module;
};

// Includes a device header.
std::string opening(std::string_view header);
std::string folds_declaration(std::span<const ReduceOp> folds);
// Those two, the printer's types, and QUENCH_FINISH.
std::string preamble(std::string_view header, const FormulaPrinter& printer,
                     std::span<const ReduceOp> folds);

constexpr const char* kFollow = "  follow_earlier_kernel();\n";

// Defines QUENCH_RUN, with its shared memory as `tile`. It begins with kFollow, unless the body has
// that in a place of its own.
std::string entry_point(int threads, int blocks, const std::string& body,
                        bool body_follows = false);

// Statements that add `count` roots to as many totals.
std::string add_totals(const FormulaPrinter& printer, std::size_t first_root,
                       std::size_t first_total, std::size_t count);

FormulaPrinter stencil_printer(const StencilSpec& spec);

KernelSource pointwise_source(const PointwiseSpec& spec, Contraction contraction);
KernelSource tile_source(const StencilSpec& spec, const RegisterStencilPlan& plan);
KernelSource ring_source(const StencilSpec& spec, const SharedStencilPlan& plan);
KernelSource sweep_source(const SweepSpec& spec, const SweepShape& shape);
RelaySource relay_source(std::span<const SweepSpec> specs, const RelayPlan& plan);

}  // namespace quench::cuda
