// A map on the CPU: outputs(p) = f(inputs(p)), and results = the sums or extremes of g(inputs(p)).
// A task is a run of rows of one member.
#include "kernels/cpu/map.hpp"
#include "kernels/cpu/operations.hpp"
#include "kernels/cpu/tasks.hpp"

namespace quench::cpu {
namespace {

constexpr Index kPointsPerTask = 4096;

// Rows are visited in bands, each through all the planes, so that a stencil finds the last two
// planes in cache.
constexpr Index kPointsInBandOfPlane = 16384;

// A box of a launch's local points, cut into tasks.
struct Part : Map::Piece {
  Index rows = box.points() / box.count[axis];
  Index row_length = row_length_for(box.count[axis]);
  Index rows_per_task = kPointsPerTask / row_length;
  Index pieces = ceil_div(box.count[axis], row_length);
  Index band_rows = ceil_div(kPointsInBandOfPlane, box.count[axis]);

  [[nodiscard]] Index tasks() const { return ceil_div(rows, rows_per_task) * pieces; }

  // Calls visit(first point, length) for each of the task's rows.
  template <class Visit>
  void for_each_row(Index task, const Visit& visit) const {
    const auto [fast, slow] = other_axes(axis);
    const Index along = task % pieces * row_length;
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
      visit(start, std::min(row_length, box.count[axis] - along));
      if (++start[fast] < std::min(bottom + band_rows, end)) continue;
      if (++start[slow] == box.first[slow] + box.count[slow]) {
        start[slow] = box.first[slow];
        bottom += band_rows;
      }
      start[fast] = bottom;
    }
  }
};

class Pointwise final : public Operation {
 public:
  explicit Pointwise(const PointwiseSpec& spec)
      : map_(spec), members_(spec.members), reductions_(ops_of(spec.reductions), spec.members) {}

  void run(const Launch& launch) override {
    map_.set_scalars(launch.scalars);
    std::vector<Part> parts;
    Index tasks = 0;
    for (const Map::Piece& piece : map_.cut({.count = launch.block.count}, launch.block))
      tasks += parts.emplace_back(Part{piece}).tasks();
    reductions_.reset(tasks);
    Index first_task = 0;
    for (const Part& part : parts) {
      const Index of_member = part.tasks();
      run_tasks(members_ * of_member, members_ * part.box.points(), [&](Index begin, Index end) {
        RowEvaluator evaluator(*part.program, launch);
        for (Index number = begin; number < end; ++number) {
          const Index member = number / of_member;
          const Index task = number % of_member;
          evaluator.set_member(member);
          part.for_each_row(task, [&](const Index3& start, Index n) {
            map_.run_row(evaluator, launch, part.axis, start, n);
            for (std::size_t term = 0; term < reductions_.count(); ++term)
              reductions_.add(member, first_task + task, term,
                              evaluator.result(map_.first_term() + term), n);
          });
        }
      });
      first_task += of_member;
    }
    reductions_.finish();
  }

  std::vector<double> results() override { return reductions_.results(); }
  View result_on_device(std::size_t which) override { return reductions_.view(which); }

 private:
  Map map_;
  Index members_;
  TaskReductions reductions_;
};

}  // namespace

std::unique_ptr<Operation> make_pointwise(const PointwiseSpec& spec) {
  return std::make_unique<Pointwise>(spec);
}

}  // namespace quench::cpu
