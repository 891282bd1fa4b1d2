// outputs(p) = f(inputs(p)), totals = fold of g(inputs(p)). A task is a run of rows along x.
#include "kernels/cpu/operations.hpp"
#include "kernels/cpu/row_evaluator.hpp"
#include "kernels/cpu/tasks.hpp"

namespace quench::cpu {
namespace {

constexpr Index kPointsPerTask = 4096;

class Pointwise final : public Operation {
 public:
  explicit Pointwise(const PointwiseSpec& spec)
      : spec_(spec), program_(spec.roots(), spec.arrays, 0), totals_(folds_of(spec.reductions)) {}

  void run(const Launch& launch) override {
    const Index3& count = launch.block.count;
    const Index rows = count[1] * count[2];
    const Index rows_per_task = kPointsPerTask / std::min(count[0], kRowLength);
    const Index runs = ceil_div(rows, rows_per_task);
    const Index pieces = ceil_div(count[0], kRowLength);
    program_.set_scalars(launch.scalars);
    totals_.reset(runs * pieces);
    share_tasks(runs * pieces, launch.block.points(), [&](Index begin, Index end) {
      RowEvaluator evaluator(program_, launch);
      for (Index task = begin; task < end; ++task) {
        const Index x = task % pieces * kRowLength;
        const Index first_row = task / pieces * rows_per_task;
        for (Index row = first_row; row < std::min(rows, first_row + rows_per_task); ++row) {
          run_row(evaluator, launch, task, {x, row % count[1], row / count[1]});
        }
      }
    });
  }

  std::vector<double> totals() override { return totals_.totals(); }

 private:
  void run_row(RowEvaluator& evaluator, const Launch& launch, Index task, const Index3& start) {
    const Index n = std::min(kRowLength, launch.block.count[0] - start[0]);
    evaluator.evaluate(start, n);
    std::size_t root = 0;
    for (const Output& output : spec_.outputs) {
      const View& view = launch.arrays[output.slot];
      store_row({view.at(start), view.stride[0], spec_.arrays[output.slot]}, evaluator.result(root),
                evaluator.result(root + 1), n);
      root += 2;
    }
    for (std::size_t total = 0; total < spec_.reductions.size(); ++total) {
      totals_.add(task, total, evaluator.result(root + total), n);
    }
  }

  PointwiseSpec spec_;
  RowProgram program_;
  TaskTotals totals_;
};

}  // namespace

std::unique_ptr<Operation> make_pointwise(const PointwiseSpec& spec) {
  return std::make_unique<Pointwise>(spec);
}

}  // namespace quench::cpu
