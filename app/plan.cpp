#include "app/plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "app/schedule.hpp"
#include "app/units.hpp"
#include "io/hdf5/field_file.hpp"

namespace quench::app {
namespace {

double file_bytes(const io::Deck& deck, std::span<const NamedFormula> fields, Precision precision,
                  Index stride) {
  constexpr Index kMetadataBytes = 8 << 10;
  const Index3 points = io::Lattice{deck.problem->grid, stride}.points();
  auto bytes = static_cast<double>(kMetadataBytes + std::ssize(deck.text));
  for (const Index count : points) bytes += static_cast<double>(count) * sizeof(double);
  for (const NamedFormula& field : fields) {
    bytes += static_cast<double>(ArrayType{field.formula.value.complex, precision}.bytes(points));
  }
  return bytes;
}

}  // namespace

Plan::Plan(const io::Deck& deck, int offered_ranks)
    : deck_(deck),
      problem_(*deck.problem),
      offered_ranks_(offered_ranks),
      split_(problem_.grid.points, offered_ranks) {}

SweepSpec Plan::sweep(int axis, Boundary boundary) const {
  SweepSpec spec;
  spec.axis = axis;
  spec.length = problem_.grid.points[axis];
  spec.lines = ceil_div(split_.block(Layout::kHome, 0).points(), spec.length);
  spec.basis = basis_of(boundary);
  spec.arithmetic = problem_.precision;
  return spec;
}

std::vector<int> Plan::unfused_axes(const Backend& backend) const {
  std::vector<int> axes;
  for (int axis = 0; axis < problem_.grid.dimensions; ++axis) {
    const SweepSpec spec = sweep(axis, Boundary::kPeriodic);
    if (spec.length > 1 && !backend.fuses(spec)) axes.push_back(axis);
  }
  return axes;
}

Index Plan::peak_bytes(const Backend& backend) const {
  Index peak = 0;
  for (std::size_t index = 0; index < problem_.stages.size(); ++index) {
    Index scratch = 0;
    for (int axis = 0; axis < problem_.grid.dimensions; ++axis) {
      const SweepSpec spec = sweep(axis, problem_.stages[index].boundaries[axis]);
      if (spec.length > 1) scratch = std::max(scratch, backend.working_bytes(spec));
    }
    peak = std::max(peak, problem_.stage_bytes(index, split_) + scratch);
  }
  return peak;
}

std::optional<std::string> Plan::memory_shortage(const Hardware& hardware) const {
  constexpr Index kHeadroom = Index{64} << 20;  // a rank's kernels, plans and partial totals
  const Index needed = hardware.sharers * (peak_bytes(*hardware.backend) + kHeadroom);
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
  Index count = 0;
  for (const Stage& stage : problem_.stages) {
    if (stage.is_solve() && &stage != &problem_.stages.back()) continue;
    // A stage starts at the time of the last snapshot, if there is one.
    count = std::max(count - 1, Index{0}) +
            (stage.is_solve() ? 1 : Schedule::of_snapshots(stage).count());
  }
  return problem_.stages.front().observables.snapshot_fields.empty() ? 0 : count;
}

double Plan::disk_bytes() const {
  constexpr double kBytesPerCell = 20;
  double bytes = static_cast<double>(snapshots()) *
                 file_bytes(deck_, problem_.stages.front().observables.snapshot_fields,
                            deck_.output.precision, deck_.output.stride);
  const double state = file_bytes(deck_, problem_.state_fields(), problem_.precision, 1);
  const double row = kBytesPerCell * static_cast<double>(deck_.columns().size());
  for (const Stage& stage : problem_.stages) {
    if (deck_.output.states) bytes += state;
    if (!stage.is_solve())
      bytes += row * static_cast<double>(Schedule::of_diagnostics(stage).count());
  }
  return bytes;
}

std::string Plan::describe_split() const {
  if (!split_.is_split()) return "1 rank holds the whole grid";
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
  std::string transforms = "fused sweeps";
  if (!unfused.empty()) {
    transforms =
        fmt::format("{} along {}", backend.is_gpu() ? "cuFFT" : "FFTW", fmt::join(unfused, ", "));
  }
  return {fmt::format("Grid:    {} points, {} precision, {}", problem_.grid.describe_shape(),
                      problem_.precision == Precision::kDouble ? "double" : "single", transforms),
          "Split:   " + describe_split(),
          fmt::format("Memory:  {} a rank at the peak",
                      format_bytes(static_cast<double>(peak_bytes(backend)))),
          fmt::format("Disk:    {}, with {}", format_bytes(disk_bytes()),
                      counted(snapshots(), "snapshot"))};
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

std::string describe_stage(const Problem& problem, std::size_t index) {
  const Stage& stage = problem.stages[index];
  const std::string work =
      stage.is_solve()
          ? fmt::format("to a residual of {:g}", stage.tolerance)
          : fmt::format("{} of {:g}, from t = {:g} to {:g}", counted(stage.steps, "step"),
                        stage.dt(), stage.start, stage.start + stage.duration);
  return fmt::format("Stage {} of {}, {}: {}", index + 1, problem.stages.size(), stage.kind_name(),
                     work);
}

}  // namespace quench::app
