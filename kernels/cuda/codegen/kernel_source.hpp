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

struct PlaneFusionSource {
  // The formulas of each sweep, and the number of the function body that it runs.
  std::vector<FormulaPrinter> printers;
  std::vector<int> bodies;
  ModuleSource module;
};

// The first lines of a kernel's text, which include a device header.
std::string opening(std::string_view header);
std::string reductions_declaration(std::span<const ReduceOp> ops);
// The text before every kernel: the include, the types Real, Args and Reductions, and the kernel
// QUENCH_FINISH, which is the second stage of reductions.
std::string preamble(std::string_view header, const FormulaPrinter& printer,
                     std::span<const ReduceOp> ops);

constexpr const char* kAwaitPreviousKernel = "  await_previous_kernel();\n";

// Defines the kernel QUENCH_RUN, with its dynamic shared memory as `tile`. The kernel begins with
// kAwaitPreviousKernel, unless `body_awaits` says that the body has that call in a place of its
// own.
std::string entry_point(int threads, int blocks, const std::string& body, bool body_awaits = false);

// The statement that gives a marching stencil its `member`, if there are several.
std::string member_of_block(const FormulaPrinter& printer);

// Statements that add `count` roots to as many reductions.
std::string add_terms(const FormulaPrinter& printer, std::size_t first_root,
                      std::size_t first_reduction, std::size_t count);

// Statements that store the outputs, whose real and imaginary parts are the roots from `root` on.
std::string store_outputs(const FormulaPrinter& printer, std::span<const Output> outputs,
                          std::size_t root);

FormulaPrinter stencil_printer(const StencilSpec& spec,
                               Contraction contraction = Contraction::kForbidden);

KernelSource pointwise_source(const PointwiseSpec& spec, Contraction contraction);
KernelSource stencil_source(const StencilSpec& spec, const RegisterStencilPlan& plan);
KernelSource stencil_source(const StencilSpec& spec, const SharedStencilPlan& plan);
KernelSource sweep_source(const SweepSpec& spec, const SweepPlan& plan);
PlaneFusionSource plane_fusion_source(std::span<const SweepSpec> specs,
                                      const PlaneFusionPlan& plan);

}  // namespace quench::cuda
