// A sweep's steps, one after another, on a tile of lines that stays in cache. A task is one tile,
// or one for each carried value.
#include <deque>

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

// Those that stay in the first cache. Longer lines share what their formulas have along them.
Index lines_in_focus(Index length) {
  constexpr Index kMostLines = 32;
  return std::clamp(512 / length / 4 * 4, Index{4}, kMostLines);
}

// Lines along y and z need wider tiles, to read memory in long runs. Along z each is in another
// page.
Index lines_per_tile(int axis, Index length) {
  constexpr Index kLongestGrouped = 16384;  // beyond it, even four lines leave the cache
  if (length > kLongestGrouped) return 1;
  if (axis == 0) return lines_in_focus(length);
  return std::clamp((axis == 1 ? 2048 : 8192) / length / 4 * 4, Index{8}, Index{128});
}

class Sweep final : public Operation {
 public:
  // One thread's tiles and evaluators.
  struct Worker {
    const Launch& launch;
    std::vector<Tile> tiles{};
    std::vector<RowEvaluator> evaluators{};
  };

  explicit Sweep(const SweepSpec& spec)
      : spec_(spec),
        transform_(spec.length, spec.basis),
        focus_(lines_in_focus(spec.length)),
        totals_(spec.folds()) {
    for (const SweepSpec::Step& step : spec.steps) {
      const bool copies = !loads_.emplace_back(plain_loads(step)).empty();
      programs_.emplace_back(copies ? std::vector<formula::Expr>() : step.roots(), spec.arrays,
                             spec.axis);
      first_totals_.push_back(first_totals_.back() + step.reductions.size());
    }
  }

  void run(const Launch& launch) override {
    share_tasks(begin(launch), launch.block.points(), [&](Index first, Index end) {
      Worker worker = make_worker(launch);
      for (Index task = first; task < end; ++task) run_task(worker, task);
    });
  }

  std::vector<double> totals() override { return totals_.totals(); }

  // Gives the number of tasks.
  Index begin(const Launch& launch) {
    const auto [near, far] = other_axes(spec_.axis);
    width_ = std::min(lines_per_tile(spec_.axis, spec_.length), launch.block.count[near]);
    tasks_in_plane_ = ceil_div(launch.block.count[near], width_);
    for (RowProgram& program : programs_) program.set_scalars(launch.scalars);
    totals_.reset(tasks_in_plane_ * launch.block.count[far]);
    return tasks_in_plane_ * launch.block.count[far];
  }

  [[nodiscard]] Worker make_worker(const Launch& launch) const {
    Worker worker{launch};
    while (std::ssize(worker.tiles) < spec_.most_carried())
      worker.tiles.emplace_back(spec_.axis, transform_, width_, focus_);
    worker.evaluators.reserve(programs_.size());
    for (const RowProgram& program : programs_) worker.evaluators.emplace_back(program, launch);
    return worker;
  }

  void run_plane(Worker& worker, Index plane) {
    for (Index i = 0; i < tasks_in_plane_; ++i) run_task(worker, plane * tasks_in_plane_ + i);
  }

 private:
  [[nodiscard]] bool copies(std::size_t step) const {
    return !loads_[step].empty() || !spec_.steps[step].slots.empty();
  }

  void run_task(Worker& worker, Index task) {
    const auto [near, far] = other_axes(spec_.axis);
    const Launch& launch = worker.launch;
    Index3 start{};
    start[near] = task % tasks_in_plane_ * width_;
    start[far] = task / tasks_in_plane_;
    const Index lines = std::min(width_, launch.block.count[near] - start[near]);
    for (Tile& tile : worker.tiles) tile.move_to(start, lines);
    for (std::size_t i = 0; i < spec_.steps.size();) {
      for (Tile* tile = worker.tiles.data(); const int slot : loads_[i])
        tile++->load(launch.arrays[slot], spec_.arrays[slot].precision);
      for (Tile* tile = worker.tiles.data(); const int slot : spec_.steps[i].slots)
        tile++->store(launch.arrays[slot], spec_.arrays[slot].precision);
      const std::size_t first_step = copies(i) ? ++i : i;
      while (i < spec_.steps.size() && !copies(i)) ++i;
      for (Index line = 0; line < lines && first_step < i; line += focus_)
        run_in_focus(worker, task, {first_step, i}, line, std::min(focus_, lines - line));
    }
  }

  void run_in_focus(Worker& worker, Index task, std::pair<std::size_t, std::size_t> steps,
                    Index first_line, Index lines) {
    for (Tile& tile : worker.tiles) tile.focus(first_line, lines);
    for (std::size_t i = steps.first; i < steps.second; ++i) {
      const SweepSpec::Step& step = spec_.steps[i];
      if (!step.is_transform()) {
        run_formulas(worker, task, i, first_line, lines);
        continue;
      }
      for (Tile& tile : std::span(worker.tiles).first(step.carried))
        tile.transform(step.kind == Kind::kForward ? Direction::kForward : Direction::kInverse);
    }
    for (Tile& tile : worker.tiles) tile.release();
  }

  // Lines are the inner loop, so that what varies only along them is evaluated once for all.
  void run_formulas(Worker& worker, Index task, std::size_t number, Index first_line, Index lines) {
    const SweepSpec::Step& step = spec_.steps[number];
    const std::vector<Tile>& tiles = worker.tiles;
    RowEvaluator& evaluator = worker.evaluators[number];
    const Index row_length = row_length_for(spec_.length);
    std::array<Complex*, kMaxCarried> rows{};
    for (Index position = 0; position < spec_.length; position += row_length) {
      const Index n = std::min(row_length, spec_.length - position);
      for (Index line = 0; line < lines; ++line) {
        for (std::size_t i = 0; i < tiles.size(); ++i)
          rows[i] = tiles[i].focused_line(line) + position;
        evaluator.evaluate(tiles.front().point(first_line + line, position), n, rows);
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
          totals_.add(task, first_totals_[number] + total, evaluator.result(total), n);
        }
      }
    }
  }

  SweepSpec spec_;
  LineTransform transform_;
  Index focus_;
  std::vector<std::vector<int>> loads_;  // these three have an entry for each step
  std::vector<RowProgram> programs_;
  std::vector<std::size_t> first_totals_{0};
  TaskTotals totals_;
  Index width_ = 0;  // of a tile in this launch
  Index tasks_in_plane_ = 0;
};

// A thread takes each of its planes through all the legs.
class PlaneRelay final : public Relay {
 public:
  explicit PlaneRelay(std::span<const SweepSpec> legs) : legs_(legs.begin(), legs.end()) {}

  void run(std::span<const Launch> launches) override {
    for (std::size_t i = 0; i < legs_.size(); ++i) legs_[i].begin(launches[i]);
    const Block& block = launches.front().block;
    share_tasks(block.count[2], block.points(), [&](Index first, Index end) {
      std::vector<Sweep::Worker> workers;
      workers.reserve(legs_.size());
      for (std::size_t i = 0; i < legs_.size(); ++i)
        workers.push_back(legs_[i].make_worker(launches[i]));
      for (Index plane = first; plane < end; ++plane) {
        for (std::size_t i = 0; i < legs_.size(); ++i) legs_[i].run_plane(workers[i], plane);
      }
    });
  }

 private:
  std::deque<Sweep> legs_;
};

}  // namespace

// Each thread has a tile, and a spare for the lines in focus, for each carried value.
Index sweep_working_bytes(const SweepSpec& spec) {
  const Index threads = omp_get_max_threads();
  const Index lines = std::min(spec.lines, threads * lines_per_tile(spec.axis, spec.length));
  const Index spare = std::min(lines, threads * lines_in_focus(spec.length));
  return (lines + spare) * spec.length * spec.most_carried() * Index{sizeof(Complex)};
}

std::unique_ptr<Operation> make_sweep(const SweepSpec& spec) {
  return std::make_unique<Sweep>(spec);
}

std::unique_ptr<Relay> make_relay(std::span<const SweepSpec> legs, const Index3& count) {
  const Index threads = omp_get_max_threads();
  const bool shares_evenly = ceil_div(count[2], threads) * threads <= count[2] + count[2] / 8;
  const bool stays_in_cache = ArrayType{}.bytes({count[0], count[1], 1}) <= 2 * core_cache_bytes();
  return shares_evenly && stays_in_cache ? std::make_unique<PlaneRelay>(legs) : nullptr;
}

}  // namespace quench::cpu
