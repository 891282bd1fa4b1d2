// outputs(p) = f(inputs(p)), totals = fold of g(inputs(p)). A task is a run of rows.
//
// The layers that a formula's edges pick out are peeled off the block, so that the rest runs
// without them.
#include <map>
#include <set>

#include "kernels/cpu/operations.hpp"
#include "kernels/cpu/row_evaluator.hpp"
#include "kernels/cpu/tasks.hpp"
#include "kernels/formula/neighbours.hpp"

namespace quench::cpu {
namespace {

constexpr Index kPointsPerTask = 4096;

// Rows go in bands through all the planes, so that a stencil finds the last two planes in cache.
constexpr Index kPointsInBandOfPlane = 16384;

// A box of a launch's local points, cut into tasks.
struct Part {
  Part(const Block& box, bool has_edges) : box(box), has_edges(has_edges) {
    // Along x, unless that leaves rows too short to pay for their calls.
    constexpr Index kShortRow = 8;
    for (int other = 1; other < kAxes; ++other) {
      if (box.count[axis] < kShortRow && box.count[other] > box.count[axis]) axis = other;
    }
    rows = box.points() / box.count[axis];
    rows_per_task = kPointsPerTask / std::min(box.count[axis], kRowLength);
    pieces = ceil_div(box.count[axis], kRowLength);
    band_rows = ceil_div(kPointsInBandOfPlane, box.count[axis]);
  }

  [[nodiscard]] Index tasks() const { return ceil_div(rows, rows_per_task) * pieces; }

  // Calls visit(first point, length) for each of the task's rows.
  template <class Visit>
  void for_each_row(Index task, const Visit& visit) const {
    const auto [fast, slow] = other_axes(axis);
    const Index along = task % pieces * kRowLength;
    const Index first_row = task / pieces * rows_per_task;
    const Index band = first_row / (band_rows * box.count[slow]);
    const Index in_band = first_row % (band_rows * box.count[slow]);
    const Index end = box.first[fast] + box.count[fast];
    Index bottom = box.first[fast] + band * band_rows;
    const Index height = std::min(band_rows, end - bottom);
    Index3 start = box.first;
    start[axis] += along;
    start[fast] = bottom + in_band % height;
    start[slow] += in_band / height;
    for (Index left = std::min(rows - first_row, rows_per_task); left > 0; --left) {
      visit(start, std::min(kRowLength, box.count[axis] - along));
      if (++start[fast] < std::min(bottom + band_rows, end)) continue;
      if (++start[slow] == box.first[slow] + box.count[slow]) {
        start[slow] = box.first[slow];
        bottom += band_rows;
      }
      start[fast] = bottom;
    }
  }

  Block box;
  bool has_edges;
  int axis = 0;
  Index rows;
  Index rows_per_task;
  Index pieces;
  Index band_rows;
};

class Pointwise final : public Operation {
 public:
  explicit Pointwise(const PointwiseSpec& spec) : spec_(spec), totals_(folds_of(spec.reductions)) {
    for (const formula::Expr& node : post_order(spec.roots())) {
      if (node.op() != formula::Op::kEdge) continue;
      edges_.at(node.leaf().id).insert(static_cast<Index>(node.leaf().constant));
    }
  }

  void run(const Launch& launch) override {
    const std::vector<Part> parts = peel(launch.block);
    Index tasks = 0;
    for (const Part& part : parts) tasks += part.tasks();
    totals_.reset(tasks);
    Index first_task = 0;
    for (const Part& part : parts) {
      RowProgram& program = program_for(part);
      program.set_scalars(launch.scalars);
      share_tasks(part.tasks(), part.box.points(), [&](Index begin, Index end) {
        RowEvaluator evaluator(program, launch);
        for (Index task = begin; task < end; ++task) {
          part.for_each_row(task, [&](const Index3& start, Index n) {
            run_row(evaluator, launch, part.axis, first_task + task, start, n);
          });
        }
      });
      first_task += part.tasks();
    }
  }

  std::vector<double> totals() override { return totals_.totals(); }

 private:
  [[nodiscard]] std::vector<Part> peel(const Block& block) const {
    constexpr Index kFewestPeeledPoints = 1024;
    std::vector<Part> parts;
    Block rest{.count = block.count};
    bool has_edges = false;
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      for (const Index edge : edges_[axis]) {
        const Index local = edge - block.first[axis];
        const Index layer = local - rest.first[axis];
        const Index count = rest.count[axis];
        if (block.step[axis] == 1 && (layer < 0 || layer >= count)) continue;
        if (block.step[axis] != 1 || block.points() < kFewestPeeledPoints || count == 1 ||
            (layer != 0 && layer != count - 1)) {
          has_edges = true;
          continue;
        }
        parts.emplace_back(rest.slice(axis, layer, 1), true);
        rest = rest.slice(axis, layer == 0 ? 1 : 0, count - 1);
      }
    }
    parts.emplace_back(rest, has_edges);
    return parts;
  }

  RowProgram& program_for(const Part& part) {
    const std::pair key(part.axis, part.has_edges);
    if (const auto found = programs_.find(key); found != programs_.end()) return found->second;
    std::vector<formula::Expr> roots = spec_.roots();
    if (!part.has_edges) roots = formula::away_from_edges(roots);
    return programs_.try_emplace(key, roots, spec_.arrays, part.axis).first->second;
  }

  void run_row(RowEvaluator& evaluator, const Launch& launch, int axis, Index task,
               const Index3& start, Index n) {
    if (!spec_.outputs.empty()) {
      const int slot = spec_.outputs.front().slot;
      const ArrayType& type = spec_.arrays[slot];
      if (!type.complex && type.precision == Precision::kDouble &&
          launch.arrays[slot].stride[axis] == 1) {
        evaluator.aim_at(reinterpret_cast<double*>(launch.arrays[slot].at(start)));
      }
    }
    evaluator.evaluate(start, n);
    std::size_t root = 0;
    for (const Output& output : spec_.outputs) {
      const View& view = launch.arrays[output.slot];
      const ArrayRow row{view.at(start), view.stride[axis], spec_.arrays[output.slot]};
      if (static_cast<const void*>(evaluator.result(root)) != row.data) {
        store_row(row, evaluator.result(root), evaluator.result(root + 1), n);
      }
      root += 2;
    }
    for (std::size_t total = 0; total < spec_.reductions.size(); ++total) {
      totals_.add(task, total, evaluator.result(root + total), n);
    }
  }

  PointwiseSpec spec_;
  std::array<std::set<Index>, kAxes> edges_;
  std::map<std::pair<int, bool>, RowProgram> programs_;  // by Part's axis and has_edges
  TaskTotals totals_;
};

}  // namespace

std::unique_ptr<Operation> make_pointwise(const PointwiseSpec& spec) {
  return std::make_unique<Pointwise>(spec);
}

}  // namespace quench::cpu
