#include "app/plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "app/schedule.hpp"
#include "app/units.hpp"
#include "io/lattice.hpp"
#include "solvers/viewer.hpp"

namespace quench::app {
namespace {

double file_bytes(const io::Deck& deck, std::span<const NamedFormula> fields, Precision precision,
                  const io::Lattice& lattice) {
  constexpr Index kMetadataBytes = 8 << 10;
  const Index3 points = lattice.points();
  auto bytes = static_cast<double>(kMetadataBytes + std::ssize(deck.text));
  for (const Index count : points) bytes += static_cast<double>(count) * sizeof(double);
  for (const NamedFormula& field : fields) {
    bytes += static_cast<double>(ArrayType{field.formula.value.complex, precision}.bytes(points));
  }
  return bytes;
}

// Of a series whose interval in each stage is interval_of(stage).
template <class Interval>
Index count_frames(const Problem& problem, const Interval& interval_of) {
  Index count = 0;
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    if (!problem.has_frames(index)) continue;
    // A stage starts at the time of the last frame, if there is one.
    const Stage& stage = problem.stages[index];
    count = std::max(count - 1, Index{0}) +
            (stage.is_solve() ? 1 : Schedule::of_frames(stage, interval_of(stage)).count());
  }
  return count;
}

}  // namespace

Plan::Plan(const io::Deck& deck, int offered_ranks)
    : deck_(deck),
      problem_(*deck.problem),
      offered_ranks_(offered_ranks),
      split_(problem_.split(offered_ranks)) {}

SweepSpec Plan::sweep(int axis, Boundary boundary) const {
  SweepSpec spec;
  spec.axis = axis;
  spec.length = problem_.grid.points[axis];
  spec.lines = ceil_div(split_.block(Layout::kHome, 0).points(), spec.length);
  spec.basis = basis_of(boundary);
  spec.arithmetic = problem_.precision;
  return spec;
}

std::vector<int> Plan::swept_axes() const {
  std::vector<int> axes;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (split_.is_slabs() && problem_.grid.points[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

std::vector<int> Plan::unfused_axes(const Backend& backend) const {
  std::vector<int> axes;
  for (const int axis : swept_axes()) {
    if (!backend.fuses(sweep(axis, Boundary::kPeriodic))) axes.push_back(axis);
  }
  return axes;
}

Index Plan::peak_bytes(const Backend& backend) const {
  Index peak = 0;
  for (std::size_t index = 0; index < problem_.stages.size(); ++index) {
    Index scratch = 0;
    for (const int axis : swept_axes()) {
      const SweepSpec spec = sweep(axis, problem_.stages[index].boundaries[axis]);
      scratch = std::max(scratch, backend.working_bytes(spec));
    }
    for (const OutputView& view : problem_.stages[index].observables.views)
      scratch = std::max(scratch, Viewer::device_bytes(problem_.grid, view));
    peak = std::max(peak, problem_.stage_bytes(index, split_) + scratch);
  }
  return peak + deck_.array_bytes;
}

std::optional<std::string> Plan::memory_shortage(const Hardware& hardware) const {
  constexpr Index kHeadroom = Index{64} << 20;  // a rank's kernels, plans and partial totals
  // Messages: two sets of a few arrays' halos, or the chunks of a transpose.
  constexpr Index kHalosInMessages = 6;
  const ArrayType type = problem_.field_type();
  const Index halos =
      split_.bytes(type, Layout::kHome) - type.bytes(split_.block(Layout::kHome, 0).count);
  const Index messages = split_.ranks() > 1 ? kHeadroom + kHalosInMessages * halos : 0;
  const Index needed = std::min(hardware.sharers, split_.ranks()) *
                       (peak_bytes(*hardware.backend) + messages + kHeadroom);
  if (needed <= hardware.available_bytes) return std::nullopt;
  const char* const device = hardware.backend->is_gpu() ? "GPU" : "node";
  return fmt::format(
      "{}: a grid of {} points does not fit in memory: it needs {} on this {}, which has {} free. "
      "Use fewer points{}, or ranks on more {}s",
      deck_.grid_origin, problem_.grid.describe_shape(), format_bytes(static_cast<double>(needed)),
      device, format_bytes(static_cast<double>(hardware.available_bytes)),
      problem_.precision == Precision::kDouble ? ", single precision" : "", device);
}

Index Plan::snapshots() const {
  if (problem_.stages.front().observables.snapshot_fields.empty()) return 0;
  return count_frames(problem_, [](const Stage& stage) { return stage.snapshot_every; });
}

Index Plan::frames_of_view(std::size_t view) const {
  return count_frames(problem_,
                      [&](const Stage& stage) { return stage.observables.views[view].every; });
}

// As if VTK's files did not shrink.
double Plan::disk_bytes() const {
  constexpr double kBytesPerCell = 20;
  const io::OutputSettings& output = deck_.output;
  const Observables& observables = problem_.stages.front().observables;
  double bytes = static_cast<double>(snapshots()) * file_bytes(deck_, observables.snapshot_fields,
                                                               output.precision,
                                                               {problem_.grid, output.stride});
  for (std::size_t i = 0; i < observables.views.size(); ++i) {
    const OutputView& view = observables.views[i];
    bytes += static_cast<double>(frames_of_view(i)) *
             file_bytes(deck_, view.fields, output.precision, {view.grid_of(problem_.grid)});
  }
  bytes *= static_cast<double>(output.formats.size());
  const double row = kBytesPerCell * static_cast<double>(deck_.columns().size());
  for (std::size_t index = 0; index < problem_.stages.size(); ++index) {
    const Stage& stage = problem_.stages[index];
    if (deck_.output.states)
      bytes +=
          file_bytes(deck_, problem_.state_datasets(index), problem_.precision, {problem_.grid});
    if (stage.has_part_file()) {
      bytes += file_bytes(deck_, std::array{NamedFormula{}}, Precision::kSingle,
                          {problem_.grid, output.stride});
    }
    if (!stage.is_solve())
      bytes += row * static_cast<double>(Schedule::of_diagnostics(stage).count());
  }
  return bytes;
}

std::string Plan::describe_split() const {
  if (split_.ranks() == 1) return "1 rank holds the whole grid";
  if (!split_.is_slabs()) {
    const Index3 largest = split_.block(Layout::kHome, 0).count;
    const int dimensions = problem_.grid.dimensions;
    return fmt::format("{} ranks, as {} blocks of up to {} points", split_.ranks(),
                       fmt::join(std::span(split_.parts()).first(dimensions), " x "),
                       fmt::join(std::span(largest).first(dimensions), " x "));
  }
  const int axis = split_.split_axis(Layout::kHome);
  const Index most = split_.block(Layout::kHome, 0).count[axis];
  const Index least = split_.block(Layout::kHome, split_.ranks() - 1).count[axis];
  return fmt::format("{} ranks, in slabs of {}{} along {}, transposed to slabs along {}",
                     split_.ranks(), least == most ? "" : fmt::format("{} or ", least),
                     counted(most, "point"), kAxisNames[axis],
                     kAxisNames[split_.split_axis(Layout::kTurned)]);
}

std::vector<std::string> Plan::describe(const Backend& backend) const {
  std::vector<const char*> unfused;
  for (const int axis : unfused_axes(backend)) unfused.push_back(kAxisNames[axis]);
  std::string method = split_.is_slabs() ? "fused sweeps" : "stencils";
  if (!unfused.empty()) {
    method =
        fmt::format("{} along {}", backend.is_gpu() ? "cuFFT" : "FFTW", fmt::join(unfused, ", "));
  }
  double checkpoint = 0;
  for (std::size_t index = 0; index < problem_.stages.size(); ++index) {
    checkpoint = std::max(checkpoint, checkpoint_bytes(problem_, index));
  }
  std::string frames = counted(snapshots(), "snapshot");
  const std::vector<OutputView>& views = problem_.stages.front().observables.views;
  for (std::size_t i = 0; i < views.size(); ++i)
    frames += fmt::format(", {} of {}", counted(frames_of_view(i), "frame"), views[i].name);
  return {fmt::format("Grid:    {} points, {} precision, {}", problem_.grid.describe_shape(),
                      problem_.precision == Precision::kDouble ? "double" : "single", method),
          "Split:   " + describe_split(),
          fmt::format("Memory:  {} a rank at the peak",
                      format_bytes(static_cast<double>(peak_bytes(backend)))),
          fmt::format("Disk:    {}, with {}; and up to {} of {} each", format_bytes(disk_bytes()),
                      frames, counted(deck_.checkpoint.keep + 1, "checkpoint"),
                      format_bytes(checkpoint))};
}

std::vector<Warning> Plan::warnings() const {
  std::vector<Warning> found = problem_.warnings();
  if (split_.ranks() < offered_ranks_) {
    found.push_back(
        {"idle ranks", fmt::format("a grid of {} points can use {} of the {}; the rest stay idle",
                                   problem_.grid.describe_shape(), split_.ranks(),
                                   counted(offered_ranks_, "rank"))});
  }
  return found;
}

double checkpoint_bytes(const Problem& problem, std::size_t stage) {
  return problem.remembered_fields(stage) *
         static_cast<double>(problem.field_type().bytes(problem.grid.points));
}

std::string describe_stage(const Problem& problem, std::size_t index) {
  const Stage& stage = problem.stages[index];
  const std::string steps =
      stage.free_steps ? "steps of the solver's choice"
                       : fmt::format("{} of {:g}", counted(stage.steps, "step"), stage.dt());
  const std::string work = stage.is_solve()
                               ? fmt::format("to a residual of {:g}", stage.tolerance)
                               : fmt::format("{}, from t = {:g} to {:g}", steps, stage.start,
                                             stage.start + stage.duration);
  return fmt::format("Stage {} of {}, {}: {}", index + 1, problem.stages.size(), stage.kind_name(),
                     work);
}

}  // namespace quench::app
