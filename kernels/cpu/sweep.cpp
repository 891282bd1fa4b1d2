// A sweep's steps, one after another, on a tile of lines that stays in cache. A task is one tile.
#include <optional>

#include "kernels/cpu/operations.hpp"
#include "kernels/cpu/row_evaluator.hpp"
#include "kernels/cpu/tasks.hpp"
#include "kernels/cpu/tile.hpp"

namespace quench::cpu {
namespace {

using formula::Op;
using Kind = SweepSpec::Step::Kind;

// The slot that `step` does nothing but copy into the tile, if there is one.
std::optional<int> plain_load(const SweepSpec::Step& step) {
  const auto is_part = [](const formula::Expr& e, int part) {
    return e.op() == Op::kLoad && e.leaf().part == part && e.uses().axes == kAllAxes;
  };
  const auto& [re, im, complex] = step.value;
  if (step.kind != Kind::kAssign || !is_part(re, 0) || !is_part(im, 1)) return std::nullopt;
  return re.leaf().id == im.leaf().id ? std::optional(static_cast<int>(re.leaf().id))
                                      : std::nullopt;
}

// Lines along x stay in the first cache. Others need wider tiles, to read memory in long runs.
Index lines_per_tile(int axis, Index length) {
  constexpr Index kMostLines = 32;
  constexpr Index kLongestGrouped = 16384;  // beyond it, even four lines leave the cache
  if (length > kLongestGrouped) return 1;
  const Index points = axis == 0 ? 512 : 2048;
  return std::clamp(points / length / 4 * 4, Index{axis == 0 ? 4 : 8}, kMostLines);
}

class Sweep final : public Operation {
 public:
  explicit Sweep(const SweepSpec& spec)
      : spec_(spec), transform_(spec.length, spec.basis), totals_(spec.folds()) {
    for (const SweepSpec::Step& step : spec.steps) {
      const std::optional<int> slot = plain_load(step);
      loads_.push_back(slot);
      programs_.emplace_back(slot ? std::vector<formula::Expr>() : step.roots(), spec.arrays,
                             spec.axis);
    }
  }

  void run(const Launch& launch) override {
    const int near = other_axes(spec_.axis)[0];
    const int far = other_axes(spec_.axis)[1];
    const Index3& count = launch.block.count;
    const Index width = std::min(lines_per_tile(spec_.axis, spec_.length), count[near]);
    const Index tiles_per_row = ceil_div(count[near], width);
    for (RowProgram& program : programs_) program.set_scalars(launch.scalars);
    totals_.reset(tiles_per_row * count[far]);
    share_tasks(tiles_per_row * count[far], launch.block.points(), [&](Index begin, Index end) {
      Tile tile(spec_.axis, transform_, width);
      std::vector<RowEvaluator> evaluators;
      evaluators.reserve(programs_.size());
      for (const RowProgram& program : programs_) evaluators.emplace_back(program, launch);
      for (Index task = begin; task < end; ++task) {
        Index3 start{};
        start[near] = task % tiles_per_row * width;
        start[far] = task / tiles_per_row;
        tile.move_to(start, std::min(width, count[near] - start[near]));
        run_tile(tile, evaluators, launch, task);
      }
    });
  }

  std::vector<double> totals() override { return totals_.totals(); }

 private:
  void run_tile(Tile& tile, std::span<RowEvaluator> evaluators, const Launch& launch, Index task) {
    std::size_t first_total = 0;
    for (std::size_t i = 0; i < spec_.steps.size(); ++i) {
      const SweepSpec::Step& step = spec_.steps[i];
      if (const std::optional<int> slot = loads_[i]) {
        tile.load(launch.arrays[*slot], spec_.arrays[*slot].precision);
      } else if (step.kind == Kind::kStore) {
        tile.store(launch.arrays[step.slot], spec_.arrays[step.slot].precision);
      } else if (step.is_transform()) {
        tile.transform(step.kind == Kind::kForward ? Direction::kForward : Direction::kInverse);
      } else {
        run_formulas(step, evaluators[i], tile, task, first_total);
        first_total += step.reductions.size();
      }
    }
  }

  // Lines are the inner loop, so that what varies only along them is evaluated once for all.
  void run_formulas(const SweepSpec::Step& step, RowEvaluator& evaluator, const Tile& tile,
                    Index task, std::size_t first_total) {
    for (Index position = 0; position < spec_.length; position += kRowLength) {
      const Index n = std::min(kRowLength, spec_.length - position);
      for (Index line = 0; line < tile.lines(); ++line) {
        Complex* const values = tile.line(line) + position;
        evaluator.evaluate(tile.point(line, position), n, values);
        if (step.kind == Kind::kMultiply) {
          multiply_row(values, evaluator.result(0), evaluator.result(1), n);
        } else if (step.kind == Kind::kAssign) {
          store_row({reinterpret_cast<std::byte*>(values), 1, {}}, evaluator.result(0),
                    evaluator.result(1), n);
        }
        for (std::size_t total = 0; total < step.reductions.size(); ++total) {
          totals_.add(task, first_total + total, evaluator.result(total), n);
        }
      }
    }
  }

  SweepSpec spec_;
  LineTransform transform_;
  std::vector<std::optional<int>> loads_;  // these two have an entry for each step
  std::vector<RowProgram> programs_;
  TaskTotals totals_;
};

}  // namespace

// Each thread has a tile and its spare.
Index sweep_working_bytes(const SweepSpec& spec) {
  const Index lines =
      std::min(spec.lines, omp_get_max_threads() * lines_per_tile(spec.axis, spec.length));
  return 2 * lines * spec.length * Index{sizeof(Complex)};
}

std::unique_ptr<Operation> make_sweep(const SweepSpec& spec) {
  return std::make_unique<Sweep>(spec);
}

}  // namespace quench::cpu
