// A sweep's steps, one after another, on a tile of lines that stays in cache. A task is one tile,
// or one for each carried value.
#include "kernels/cpu/operations.hpp"
#include "kernels/cpu/row_evaluator.hpp"
#include "kernels/cpu/tasks.hpp"
#include "kernels/cpu/tile.hpp"

namespace quench::cpu {
namespace {

using formula::Op;
using Kind = SweepSpec::Step::Kind;

// The slots that `step` copies into the tiles, if it does nothing else.
std::vector<int> plain_loads(const SweepSpec::Step& step) {
  const auto is_part = [](const formula::Expr& e, int part) {
    return e.op() == Op::kLoad && e.leaf().part == part && e.uses().axes == kAllAxes;
  };
  if (step.kind != Kind::kAssign) return {};
  std::vector<int> slots;
  for (const auto& [re, im, complex] : step.values) {
    if (!is_part(re, 0) || !is_part(im, 1) || re.leaf().id != im.leaf().id) return {};
    slots.push_back(static_cast<int>(re.leaf().id));
  }
  return slots;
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
      const bool copies = !loads_.emplace_back(plain_loads(step)).empty();
      programs_.emplace_back(copies ? std::vector<formula::Expr>() : step.roots(), spec.arrays,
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
      std::vector<Tile> tiles;
      while (std::ssize(tiles) < spec_.most_carried())
        tiles.emplace_back(spec_.axis, transform_, width);
      std::vector<RowEvaluator> evaluators;
      evaluators.reserve(programs_.size());
      for (const RowProgram& program : programs_) evaluators.emplace_back(program, launch);
      for (Index task = begin; task < end; ++task) {
        Index3 start{};
        start[near] = task % tiles_per_row * width;
        start[far] = task / tiles_per_row;
        for (Tile& tile : tiles) tile.move_to(start, std::min(width, count[near] - start[near]));
        run_tiles(tiles, evaluators, launch, task);
      }
    });
  }

  std::vector<double> totals() override { return totals_.totals(); }

 private:
  void run_tiles(std::span<Tile> tiles, std::span<RowEvaluator> evaluators, const Launch& launch,
                 Index task) {
    std::size_t first_total = 0;
    for (std::size_t i = 0; i < spec_.steps.size(); ++i) {
      const SweepSpec::Step& step = spec_.steps[i];
      for (Tile* tile = tiles.data(); const int slot : loads_[i])
        tile++->load(launch.arrays[slot], spec_.arrays[slot].precision);
      for (Tile* tile = tiles.data(); const int slot : step.slots)
        tile++->store(launch.arrays[slot], spec_.arrays[slot].precision);
      if (step.is_transform()) {
        for (Tile& tile : tiles.first(step.carried))
          tile.transform(step.kind == Kind::kForward ? Direction::kForward : Direction::kInverse);
      } else if (loads_[i].empty() && step.slots.empty()) {
        run_formulas(step, evaluators[i], tiles, task, first_total);
        first_total += step.reductions.size();
      }
    }
  }

  // Lines are the inner loop, so that what varies only along them is evaluated once for all.
  void run_formulas(const SweepSpec::Step& step, RowEvaluator& evaluator,
                    std::span<const Tile> tiles, Index task, std::size_t first_total) {
    std::array<Complex*, kMaxCarried> rows{};
    for (Index position = 0; position < spec_.length; position += kRowLength) {
      const Index n = std::min(kRowLength, spec_.length - position);
      for (Index line = 0; line < tiles.front().lines(); ++line) {
        for (std::size_t i = 0; i < tiles.size(); ++i) rows[i] = tiles[i].line(line) + position;
        evaluator.evaluate(tiles.front().point(line, position), n, rows);
        for (std::size_t i = 0; i < step.values.size(); ++i) {
          const double* const re = evaluator.result(2 * i);
          const double* const im = evaluator.result(2 * i + 1);
          if (step.kind == Kind::kMultiply) {
            multiply_row(rows[i], re, im, n);
          } else {
            store_row({reinterpret_cast<std::byte*>(rows[i]), 1, {}}, re, im, n);
          }
        }
        for (std::size_t total = 0; total < step.reductions.size(); ++total) {
          totals_.add(task, first_total + total, evaluator.result(total), n);
        }
      }
    }
  }

  SweepSpec spec_;
  LineTransform transform_;
  std::vector<std::vector<int>> loads_;  // these two have an entry for each step
  std::vector<RowProgram> programs_;
  TaskTotals totals_;
};

}  // namespace

// Each thread has a tile and its spare for each carried value.
Index sweep_working_bytes(const SweepSpec& spec) {
  const Index lines =
      std::min(spec.lines, omp_get_max_threads() * lines_per_tile(spec.axis, spec.length));
  return 2 * lines * spec.length * spec.most_carried() * Index{sizeof(Complex)};
}

std::unique_ptr<Operation> make_sweep(const SweepSpec& spec) {
  return std::make_unique<Sweep>(spec);
}

}  // namespace quench::cpu
