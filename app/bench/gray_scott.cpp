// Compiles and launches the kernel of gray_scott.cuh, the baseline of Gray-Scott on a GPU.
#include "app/bench/gray_scott.cuh"

#include <fmt/format.h>

#include "app/bench/baselines.hpp"
#include "kernels/cuda/generated_backend.hpp"
#include "solvers/equations/problem.hpp"

namespace quench::app {
namespace {

constexpr const char* kKernelText =
#include "gray_scott_text.inc"
    ;

std::string stage_source(int radius, int stage) {
  return fmt::format(R"({}
#include "kernels/cuda/device/complex.cuh"
#include "kernels/cuda/device/ordering.cuh"
using namespace quench;
using namespace quench::device;
using Real = double;
using Args = by_hand::Arguments;

extern "C" __global__ void QUENCH_FINISH(const __grid_constant__ Args) {{}}
extern "C" __global__ __launch_bounds__(by_hand::kWidth * by_hand::kHeight)
void QUENCH_RUN(const __grid_constant__ Args args) {{
  await_previous_kernel();
  by_hand::stage<{}, {}>(args);
}}
)",
                     kKernelText, radius, stage);
}

}  // namespace

std::function<void(Index)> make_gray_scott(const Problem& problem, Domain& domain,
                                           std::span<Field* const> fields) {
  constexpr Index kPlanes = 32;
  auto* const backend = dynamic_cast<cuda::GeneratedBackend*>(&domain.backend());
  const Grid& grid = domain.grid();
  const Index3& points = grid.points;
  if (backend == nullptr || fields.size() != 2 || problem.precision != Precision::kDouble ||
      points[0] % by_hand::kWidth != 0 || points[1] % by_hand::kHeight != 0 ||
      points[1] / by_hand::kHeight > cuda::kMaxBlocksAlongAxis || points[2] < kDeepestHalo) {
    return nullptr;
  }

  const int order = dynamic_cast<const equations::EquationsProblem&>(problem).models.front().order;
  const auto others =
      std::make_shared<std::vector<Field>>(domain.make_fields(2 * (Rk4::kStages - 1), kReal));
  by_hand::Arguments arguments{{}, 0, 0, {}, 0, {}, {0.16, 0.08}, 0.04, 0.06, 0};
  for (int i = 0; i < 2 * Rk4::kStages; ++i) {
    const View view = (i < 2 ? *fields[i] : others->at(i - 2)).view();
    arguments.fields[i / 2][i % 2] = reinterpret_cast<double*>(view.data);
    arguments.row = view.stride[1];
    arguments.plane = view.stride[2];
  }
  for (int axis = 0; axis < kAxes; ++axis) {
    arguments.points[axis] = static_cast<int>(points[axis]);
    for (int j = 0; const double weight : DifferenceWeights::of_order(order).curvature)
      arguments.weights[axis][j++] = weight / (grid.spacing(axis) * grid.spacing(axis));
  }
  arguments.planes = static_cast<int>(kPlanes);
  arguments.dt = problem.stages.front().dt();
  const cuda::Geometry geometry{{static_cast<unsigned>(points[0] / by_hand::kWidth),
                                 static_cast<unsigned>(points[1] / by_hand::kHeight),
                                 static_cast<unsigned>(ceil_div(points[2], kPlanes))},
                                {by_hand::kWidth * by_hand::kHeight, 1, 1}};
  std::array<cuda::Module*, Rk4::kStages> stages{};
  for (int stage = 0; stage < Rk4::kStages; ++stage)
    stages[stage] = &backend->module_for({"gray_scott_by_hand", stage_source(order / 2, stage)});

  // The function holds on to the work fields, because the arguments point into them.
  return [stages, geometry, arguments, others](Index steps) {
    for (; steps > 0; --steps) {
      for (cuda::Module* stage : stages)
        stage->launch(cuda::Module::Entry::kRun, geometry, std::as_bytes(std::span(&arguments, 1)));
    }
  };
}

}  // namespace quench::app
