// A sweep on the CPU: its steps run one after another on a tile of lines that stays in cache. A
// task is one group of neighbouring lines, with a tile for each carried value. Where the members of
// an ensemble have few lines, a group is the same line of neighbouring members.
#include <bit>
#include <deque>
#include <utility>

#include "kernels/cpu/lanes.hpp"
#include "kernels/cpu/operations.hpp"
#include "kernels/cpu/row_evaluator.hpp"
#include "kernels/cpu/simd_fft.hpp"
#include "kernels/cpu/tasks.hpp"
#include "kernels/cpu/tile.hpp"

namespace quench::cpu {
namespace {

using Kind = SweepSpec::Step::Kind;

// Whether `step` multiplies every line by the same factors.
bool has_shared_factors(const SweepSpec::Step& step, int axis) {
  return step.kind == Kind::kMultiply && std::ranges::all_of(step.roots(), [&](const auto& root) {
           return (root.uses().axes & ~axis_bit(axis)) == 0;
         });
}

bool groups_members(const SweepSpec& spec) {
  return spec.axis == 0 && spec.breadth < std::min<Index>(spec.members, widest_lanes());
}

// The width of the SIMD vectors, which hold a line in each lane. A width of 1 means that FFTW
// transforms the lines.
int lanes_for(const SweepSpec& spec) {
  constexpr Index kLongestInSimd = 4096;  // a longer batch leaves the cache
  if (spec.length > kLongestInSimd || !SimdFft::takes(spec.length)) return 1;
  const Index neighbours = groups_members(spec) ? spec.members : spec.breadth;
  return static_cast<int>(std::bit_floor(std::min<std::uint64_t>(neighbours, widest_lanes())));
}

// How many lines are worked on together, so that they stay in the first-level cache. Even long
// lines go four at a time, to share the parts of formulas that vary only along them.
Index active_lines(const SweepSpec& spec) {
  constexpr Index kMostLines = 32;
  const int lanes = lanes_for(spec);
  return lanes > 1 ? lanes : std::clamp(512 / spec.length / 4 * 4, Index{4}, kMostLines);
}

// Lines along y and z need wider tiles than lines along x, to read memory in long runs. Along z,
// each run also lies in another page.
Index lines_per_tile(const SweepSpec& spec) {
  constexpr Index kLongestGrouped = 16384;  // even four longer lines leave the cache
  if (spec.length > kLongestGrouped) return 1;
  if (spec.axis == 0) return active_lines(spec);
  return std::clamp((spec.axis == 1 ? 2048 : 8192) / spec.length / 8 * 8, Index{8}, Index{128});
}

Tiling tiling_for(const SweepSpec& spec) {
  const int lanes = lanes_for(spec);
  return lanes > 1 ? simd_tiling(spec.length, spec.basis, lanes)
                   : fftw_tiling(spec.length, spec.basis, active_lines(spec));
}

class Sweep final : public Operation {
 public:
  // One thread's tiles and evaluators.
  struct Worker {
    const Launch& launch;
    std::vector<std::unique_ptr<Tile>> tiles{};
    std::vector<AlignedArray<double>> rows{};  // the PartRows of each tile
    std::vector<RowEvaluator> evaluators{};
  };

  explicit Sweep(const SweepSpec& spec)
      : spec_(spec),
        tiling_(tiling_for(spec)),
        most_width_(lines_per_tile(spec)),
        groups_members_(groups_members(spec)),
        reductions_(spec.reduce_ops(), spec.members) {
    kernel_name(spec.name, "");  // a bad name should fail without a GPU too
    Space space = spec.starts_at_modes() ? Space::kModes : Space::kPoints;
    std::size_t first_reduction = 0;
    int carried = 0;
    for (const SweepSpec::Step& step : spec.steps) {
      const std::vector<int> loads = spec.plain_loads(step);
      check_members(step.roots(), spec.members);
      const std::vector<Expr> roots = loads.empty() ? step.roots() : std::vector<Expr>();
      plans_.push_back({loads, RowProgram(roots, spec.arrays, spec.axis, spec.members), space,
                        std::exchange(carried, step.carried), has_shared_factors(step, spec.axis),
                        first_reduction});
      first_reduction += step.reductions.size();
      if (step.is_transform()) space = step.kind == Kind::kForward ? Space::kModes : Space::kPoints;
    }
  }

  void run(const Launch& launch) override {
    run_tasks(begin(launch), launch.block.points() * spec_.members * launch.repetitions,
              [&](Index first, Index end) {
                Worker worker = make_worker(launch);
                for (Index task = first; task < end; ++task) run_task(worker, task);
              });
    reductions_.finish();
  }

  std::vector<double> results() override { return reductions_.results(); }
  View result_on_device(std::size_t which) override { return reductions_.view(which); }

  // Sets up a launch, and returns its number of tasks.
  Index begin(const Launch& launch) {
    const auto [near, far] = other_axes(spec_.axis);
    width_ = std::min(most_width_, groups_members_ ? spec_.members : launch.block.count[near]);
    tasks_in_plane_ = ceil_div(launch.block.count[near], groups_members_ ? 1 : width_);
    tasks_of_member_ = tasks_in_plane_ * launch.block.count[far];
    for (StepPlan& plan : plans_) plan.program.set_scalars(launch.scalars);
    reductions_.reset(tasks_of_member_);
    return tasks_of_member_ * ceil_div(spec_.members, groups_members_ ? width_ : 1);
  }

  [[nodiscard]] Worker make_worker(const Launch& launch) const {
    Worker worker{launch};
    while (std::ssize(worker.tiles) < spec_.most_carried()) {
      worker.tiles.push_back(tiling_.make_tile(width_));
      worker.rows.push_back(make_zeros<double>(2 * tiling_.active_lines *
                                               pitch_for<double>(row_length_for(spec_.length))));
    }
    worker.evaluators.reserve(plans_.size());
    for (const StepPlan& plan : plans_) worker.evaluators.emplace_back(plan.program, launch);
    return worker;
  }

  void run_plane(Worker& worker, Index plane) {
    for (Index i = 0; i < tasks_in_plane_; ++i) run_task(worker, plane * tasks_in_plane_ + i);
  }

 private:
  struct StepPlan {
    std::vector<int> loads;
    RowProgram program;
    Space space;
    int carried_before;
    bool has_shared_factors;
    std::size_t first_reduction;
  };

  // Neighbouring lines of a task, the first of which begins at the local point `start` of `member`.
  struct Lines {
    Index task;  // among those of a member
    Index member;
    Index3 start;
    Index count;
  };

  // The index that tells the lines of a group apart.
  Index& across(Lines& lines) const {
    return groups_members_ ? lines.member : lines.start[other_axes(spec_.axis)[0]];
  }

  [[nodiscard]] bool copies(std::size_t step) const {
    return !plans_[step].loads.empty() || !spec_.steps[step].slots.empty();
  }

  [[nodiscard]] Index length_at(std::size_t step) const {
    return plans_[step].space == Space::kModes ? spec_.modes() : spec_.length;
  }

  void run_task(Worker& worker, Index task) {
    const auto [near, far] = other_axes(spec_.axis);
    Lines lines{task % tasks_of_member_, task / tasks_of_member_, {}, 0};
    lines.start[near] = lines.task % tasks_in_plane_;
    lines.start[far] = lines.task / tasks_in_plane_;
    across(lines) *= width_;
    const Index end = groups_members_ ? spec_.members : worker.launch.block.count[near];
    lines.count = std::min(width_, end - across(lines));
    for (std::size_t i = 0; i < spec_.steps.size();) {
      if (copies(i)) copy(worker, i++, lines);
      const std::size_t first_step = i;
      while (i < spec_.steps.size() && !copies(i)) ++i;
      for (Index first = 0; first < lines.count && first_step < i; first += tiling_.active_lines) {
        Lines active = lines;
        across(active) += first;
        active.count = std::min(tiling_.active_lines, lines.count - first);
        for (const auto& tile : worker.tiles) tile->activate(first, active.count);
        run_steps(worker, first_step, i, active);
        for (const auto& tile : worker.tiles) tile->deactivate();
      }
    }
  }

  // In a sweep that repeats, these are all the steps between the load and the store.
  void run_steps(Worker& worker, std::size_t first, std::size_t end, const Lines& active) {
    for (Index left = spec_.repeats ? worker.launch.repetitions : 1; left > 0; --left) {
      for (std::size_t step = first; step < end; ++step) run_on_active_lines(worker, step, active);
      if (left > 1 && spec_.arithmetic == Precision::kSingle) round_as_stored(worker, active);
    }
  }

  // Tiles hold doubles, but a repetition must begin as it would after a store and a load.
  void round_as_stored(Worker& worker, const Lines& lines) const {
    const Space space = plans_.front().space;
    const Index row_length = row_length_for(spec_.length);
    for (const auto& tile : std::span(worker.tiles).first(spec_.steps.back().carried)) {
      for (Index position = 0; position < length_at(0); position += row_length) {
        const PartRows rows{worker.rows.front().get(),
                            std::min(row_length, length_at(0) - position)};
        tile->unpack(space, position, rows);
        for (Index line = 0; line < lines.count; ++line) {
          for (const int part : {0, 1}) {
            for (double& value : std::span(rows.row(line, part), rows.length))
              value = static_cast<float>(value);
          }
        }
        tile->pack(space, position, rows);
      }
    }
  }

  void copy(Worker& worker, std::size_t number, const Lines& lines) const {
    const auto in_array = [&](int slot) {
      const View& view = worker.launch.arrays[slot];
      return ArrayLines{
          view.of_member(lines.member).at(lines.start),
          spec_.arrays[slot],
          lines.count,
          length_at(number),
          view.stride[spec_.axis],
          groups_members_ ? view.member_stride : view.stride[other_axes(spec_.axis)[0]]};
    };
    const StepPlan& plan = plans_[number];
    for (std::size_t i = 0; const int slot : plan.loads)
      worker.tiles[i++]->load(in_array(slot), plan.space);
    for (std::size_t i = 0; const int slot : spec_.steps[number].slots)
      worker.tiles[i++]->store(in_array(slot), plan.space);
  }

  void run_on_active_lines(Worker& worker, std::size_t number, const Lines& lines) {
    const SweepSpec::Step& step = spec_.steps[number];
    const Index length = length_at(number);
    if (step.is_transform()) {
      for (const auto& tile : std::span(worker.tiles).first(step.carried)) {
        if (length < spec_.length) tile->clear_modes(length);
        tile->transform(step.kind == Kind::kForward ? Direction::kForward : Direction::kInverse);
      }
      return;
    }
    const Index row_length = row_length_for(spec_.length);
    const bool shares_factors = plans_[number].has_shared_factors &&
                                (!groups_members_ || worker.evaluators[number].members_agree());
    for (Lines rows = lines; rows.start[spec_.axis] < length;
         rows.start[spec_.axis] += row_length) {
      const Index n = std::min(row_length, length - rows.start[spec_.axis]);
      if (shares_factors) {
        multiply_all(worker, number, rows, n);
      } else {
        run_formulas(worker, number, rows, n);
      }
    }
  }

  void multiply_all(Worker& worker, std::size_t number, const Lines& lines, Index n) const {
    RowEvaluator& evaluator = worker.evaluators[number];
    evaluator.set_member(lines.member);
    evaluator.evaluate(lines.start, n);
    for (std::size_t i = 0; i < spec_.steps[number].values.size(); ++i) {
      worker.tiles[i]->multiply(plans_[number].space, lines.start[spec_.axis],
                                evaluator.result(2 * i), evaluator.result(2 * i + 1), n);
    }
  }

  // Runs a step on `n` points of each line in turn, so that what varies only along the lines is
  // evaluated once for all of them.
  void run_formulas(Worker& worker, std::size_t number, const Lines& lines, Index n) {
    const SweepSpec::Step& step = spec_.steps[number];
    const StepPlan& plan = plans_[number];
    RowEvaluator& evaluator = worker.evaluators[number];
    const Index position = lines.start[spec_.axis];
    const auto rows_of = [&](std::size_t value) { return PartRows{worker.rows[value].get(), n}; };
    for (int i = 0; i < plan.carried_before; ++i)
      worker.tiles[i]->unpack(plan.space, position, rows_of(i));

    std::array<std::array<double*, 2>, kMaxCarried> parts;
    Lines one = lines;
    for (Index line = 0; line < lines.count; ++line, ++across(one)) {
      for (std::size_t i = 0; i < worker.rows.size(); ++i)
        parts[i] = {rows_of(i).row(line, 0), rows_of(i).row(line, 1)};
      evaluator.set_member(one.member);
      evaluator.evaluate(one.start, n, parts);
      for (std::size_t i = 0; i < step.values.size(); ++i) {
        const double* const re = evaluator.result(2 * i);
        const double* const im = evaluator.result(2 * i + 1);
        if (step.kind == Kind::kMultiply) {
          multiply_parts(parts[i][0], parts[i][1], re, im, n);
        } else {
          std::copy_n(re, n, parts[i][0]);
          std::copy_n(im, n, parts[i][1]);
        }
      }
      for (std::size_t term = 0; term < step.reductions.size(); ++term)
        reductions_.add(one.member, lines.task, plan.first_reduction + term, evaluator.result(term),
                        n);
    }
    for (std::size_t i = 0; i < step.values.size(); ++i)
      worker.tiles[i]->pack(plan.space, position, rows_of(i));
  }

  SweepSpec spec_;
  Tiling tiling_;
  Index most_width_;
  bool groups_members_;
  std::vector<StepPlan> plans_;
  TaskReductions reductions_;
  Index width_ = 0;  // the lines of a tile in this launch
  Index tasks_in_plane_ = 0;
  Index tasks_of_member_ = 0;
};

// Plane fusion on the CPU: a thread takes each of its planes through all the sweeps.
class CpuPlaneFusion final : public PlaneFusedSweeps {
 public:
  explicit CpuPlaneFusion(std::span<const SweepSpec> sweeps)
      : sweeps_(sweeps.begin(), sweeps.end()) {}

  void run(std::span<const Launch> launches) override {
    for (std::size_t i = 0; i < sweeps_.size(); ++i) sweeps_[i].begin(launches[i]);
    const Block& block = launches.front().block;
    run_tasks(block.count[2], block.points(), [&](Index first, Index end) {
      std::vector<Sweep::Worker> workers;
      workers.reserve(sweeps_.size());
      for (std::size_t i = 0; i < sweeps_.size(); ++i)
        workers.push_back(sweeps_[i].make_worker(launches[i]));
      for (Index plane = first; plane < end; ++plane) {
        for (std::size_t i = 0; i < sweeps_.size(); ++i) sweeps_[i].run_plane(workers[i], plane);
      }
    });
  }

 private:
  std::deque<Sweep> sweeps_;
};

}  // namespace

// Each thread has a tile for each carried value, and FFTW also needs a spare copy of the active
// lines.
Index sweep_working_bytes(const SweepSpec& spec) {
  const Index threads = omp_get_max_threads();
  const Index lines = std::min(spec.all_lines(), threads * lines_per_tile(spec));
  const Index spare = lanes_for(spec) > 1 ? 0 : std::min(lines, threads * active_lines(spec));
  return (lines + spare) * spec.length * spec.most_carried() * Index{sizeof(Complex)};
}

std::unique_ptr<Operation> make_sweep(const SweepSpec& spec) {
  return std::make_unique<Sweep>(spec);
}

std::unique_ptr<PlaneFusedSweeps> make_plane_fusion(std::span<const SweepSpec> sweeps,
                                                    const Index3& count) {
  const Index threads = omp_get_max_threads();
  const bool shares_evenly = ceil_div(count[2], threads) * threads <= count[2] + count[2] / 8;
  constexpr Index kOfSharedCache = Index{1} << 20;
  const bool stays_in_cache =
      ArrayType{}.bytes({count[0], count[1], 1}) <= 2 * cache_bytes_for_core(kOfSharedCache);
  return shares_evenly && stays_in_cache ? std::make_unique<CpuPlaneFusion>(sweeps) : nullptr;
}

}  // namespace quench::cpu
