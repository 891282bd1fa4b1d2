#include "app/setup/resource_estimate.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "app/setup/format.hpp"
#include "app/setup/output_schedule.hpp"
#include "io/file/output_grid.hpp"
#include "solvers/observe/view_reducer.hpp"

namespace quench::app {
namespace {

Index members_of(const io::Deck& deck) { return deck.ensemble ? deck.ensemble->members() : 1; }
Index combinations_of(const io::Deck& deck) {
  return deck.ensemble ? deck.ensemble->combinations() : 1;
}

double file_bytes(const io::Deck& deck, std::span<const NamedFormula> fields, Precision precision,
                  const io::OutputGrid& grid, Index layers) {
  constexpr Index kMetadataBytes = 8 << 10;
  const Index3 points = grid.points();
  auto bytes = static_cast<double>(kMetadataBytes + std::ssize(deck.text));
  for (int axis = 0; axis < kAxes; ++axis)
    bytes += static_cast<double>(points[axis]) * (grid.grid.grading[axis] ? 2 : 1) * sizeof(double);
  for (const NamedFormula& field : fields) {
    bytes += static_cast<double>(layers) *
             static_cast<double>(ArrayType{field.formula.value.complex, precision}.bytes(points));
  }
  return bytes;
}

// What sets a grid apart from a uniform one, as in ", cylindrical, cells of 0.01 to 0.2 along x".
std::string describe_cells(const Grid& grid) {
  std::string text;
  if (grid.geometry != Geometry::kCartesian)
    text = fmt::format(", {}", io::OutputGrid{grid}.geometry_name());
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    if (!grid.grading[axis]) continue;
    const std::vector<double>& faces = grid.grading[axis].faces();
    std::vector<double> widths(faces.size());
    std::adjacent_difference(faces.begin(), faces.end(), widths.begin());
    const auto [least, most] = std::ranges::minmax(std::span(widths).subspan(1));
    text += fmt::format(", cells of {:.3g} to {:.3g} along {}", least, most, kAxisNames[axis]);
  }
  return text;
}

struct SeriesSize {
  Index frames = 0;
  double bytes = 0;  // in one format
};

// The size of the view with that index, or without an index of the snapshots, over all stages.
SeriesSize size_of_series(const io::Deck& deck, std::optional<std::size_t> view_index = {}) {
  const bool holds_members = deck.ensemble && deck.ensemble->frames_hold_members;
  const Index layers = holds_members ? members_of(deck) : combinations_of(deck);
  SeriesSize size;
  for (std::size_t index = 0; index < deck.problem->stages.size(); ++index) {
    const Stage& stage = deck.problem->stages[index];
    const OutputView* const view = view_index ? &stage.observables.views[*view_index] : nullptr;
    const auto& fields = view ? view->fields : stage.observables.snapshot_fields;
    if (fields.empty() || !deck.problem->has_frames(index)) continue;
    const Schedule schedule = Schedule::of_frames(stage, view ? view->every : stage.snapshot_every);
    // A stage starts at the time of the last frame, if there is one, and does not repeat it.
    const Index frames = (stage.is_stationary() ? 1 : schedule.count()) - (size.frames > 0 ? 1 : 0);
    const io::OutputGrid grid = view ? io::OutputGrid{view->grid_of(stage.grid)}
                                     : io::OutputGrid{stage.grid, deck.output.stride};
    size.frames += frames;
    size.bytes +=
        static_cast<double>(frames) * file_bytes(deck, fields, deck.output.precision, grid, layers);
  }
  return size;
}

}  // namespace

ResourceEstimate::ResourceEstimate(const io::Deck& deck, int offered_ranks)
    : deck_(deck),
      problem_(*deck.problem),
      sharing_ranks_(static_cast<int>(std::min<Index>(offered_ranks, members_of(deck)))),
      offered_ranks_(deck.ensemble ? 1 : offered_ranks),
      ranks_(problem_.usable_ranks(offered_ranks_)) {}

std::vector<SweepSpec> ResourceEstimate::sweeps(std::size_t stage) const {
  const Mesh mesh = mesh_of(stage);
  std::vector<SweepSpec> all;
  for (int axis = 0; axis < kAxes && problem_.is_spectral(stage); ++axis) {
    if (mesh.grid().points[axis] > 1)
      all.push_back(mesh.sweep(axis, basis_of(problem_.stages[stage].boundaries[axis])));
  }
  return all;
}

std::vector<int> ResourceEstimate::unfused_axes(const Backend& backend, std::size_t stage) const {
  std::vector<int> axes;
  for (const SweepSpec& sweep : sweeps(stage)) {
    if (!backend.fuses(sweep)) axes.push_back(sweep.axis);
  }
  return axes;
}

Index ResourceEstimate::stage_bytes(const Backend& backend, std::size_t stage) const {
  Index scratch = 0;
  for (const SweepSpec& sweep : sweeps(stage))
    scratch = std::max(scratch, backend.working_bytes(sweep));
  const Observables& observables = problem_.stages[stage].observables;
  const Index variables =
      std::ssize(problem_.variables()) + std::ssize(problem_.stages[stage].operators_in_outputs);
  for (const OutputView& view : observables.views) {
    scratch = std::max(scratch, problem_.members * ViewReducer::device_bytes(problem_.grid(stage),
                                                                             view, variables));
  }
  return members_in_batch(deck_, backend, stage) *
             (problem_.stage_bytes(stage, mesh_of(stage)) + scratch) +
         deck_.array_bytes;
}

Index ResourceEstimate::peak_bytes(const Backend& backend) const {
  Index peak = 0;
  for (std::size_t stage = 0; stage < problem_.stages.size(); ++stage)
    peak = std::max(peak, stage_bytes(backend, stage));
  return peak;
}

std::optional<std::string> ResourceEstimate::memory_shortage(const Hardware& hardware) const {
  constexpr Index kHeadroom = Index{64} << 20;  // for kernels, FFT plans and partial sums
  // MPI staging buffers hold two sets of a few arrays' halos, or the chunks of a transpose and
  // of a slab's halos.
  constexpr Index kStagedHalos = 6;
  std::pair<Index, std::size_t> largest{};
  for (std::size_t stage = 0; stage < problem_.stages.size(); ++stage) {
    const ArrayType type{problem_.state_count().complex > 0, problem_.precision};
    const Decomposition split = split_of(stage);
    const Index halos =
        split.bytes(type, Layout::kPrimary) - type.bytes(split.block(Layout::kPrimary, 0).count);
    const Index staging =
        ranks_ > 1 ? kHeadroom + (split.padding() ? kHeadroom : kStagedHalos * halos) : 0;
    largest =
        std::max(largest, {stage_bytes(*hardware.backend, stage) + staging + kHeadroom, stage});
  }
  const Index needed = std::min(hardware.sharers, ranks()) * largest.first;
  if (needed <= hardware.available_bytes) return std::nullopt;
  const Stage& stage = problem_.stages[largest.second];
  const char* const device = hardware.backend->is_gpu() ? "GPU" : "node";
  const std::string culprit =
      stage.finds_modes() ? fmt::format("{}: a search for {} on ", stage.stationary().modes_origin,
                                        counted(stage.stationary().modes, "mode"))
                          : stage.grid_origin + ": ";
  return fmt::format(
      "{}a grid of {} points does not fit in memory: it needs {} on this {}, which has {} free. "
      "Use fewer {}{}, or {}",
      culprit, stage.grid.describe_shape(), format_bytes(static_cast<double>(needed)), device,
      format_bytes(static_cast<double>(hardware.available_bytes)),
      stage.finds_modes() ? "modes or points" : "points",
      problem_.precision == Precision::kDouble ? ", single precision" : "",
      deck_.ensemble ? "run the members as decks of their own, which ranks can divide"
                     : fmt::format("ranks on more {}s", device));
}

double ResourceEstimate::disk_bytes() const {
  constexpr double kBytesPerCell = 20;
  const io::OutputSettings& output = deck_.output;
  double bytes = size_of_series(deck_).bytes;
  for (std::size_t i = 0; i < problem_.stages.front().observables.views.size(); ++i)
    bytes += size_of_series(deck_, i).bytes;
  bytes *= static_cast<double>(output.formats.size());
  // An ensemble has a row for each member, and one of means and errors for each combination.
  const Index rows = deck_.ensemble ? members_of(deck_) + 2 * combinations_of(deck_) : 1;
  const double row = kBytesPerCell * static_cast<double>(rows * std::ssize(deck_.columns()));
  for (std::size_t index = 0; index < problem_.stages.size(); ++index) {
    const Stage& stage = problem_.stages[index];
    if (deck_.output.states)
      bytes += file_bytes(deck_, problem_.state_datasets(index), problem_.precision, {stage.grid},
                          members_of(deck_));
    if (stage.has_solid_mask_file()) {
      bytes += file_bytes(deck_, std::array{NamedFormula{}}, Precision::kSingle,
                          {stage.grid, output.stride}, combinations_of(deck_));
    }
    if (stage.finds_modes() && !deck_.ensemble) {
      bytes += file_bytes(deck_, problem_.state_fields(), problem_.precision, {stage.grid},
                          1 + Index{2} * stage.stationary().modes);
    }
    if (!stage.is_stationary())
      bytes += row * static_cast<double>(Schedule::of_diagnostics(stage).count());
  }
  return bytes;
}

std::string ResourceEstimate::describe_split(std::size_t stage) const {
  const Decomposition split = split_of(stage);
  if (const std::optional<io::Ensemble>& ensemble = deck_.ensemble) {
    return fmt::format("{}{} on {}", counted(ensemble->members(), "member"),
                       ensemble->scans.empty()
                           ? ""
                           : " in " + counted(ensemble->combinations(), "combination") + ",",
                       counted(ranks(), "rank"));
  }
  if (split.ranks() == 1) return "1 rank holds the whole grid";
  if (!split.is_slabs()) {
    const Index3 largest = split.block(Layout::kPrimary, 0).count;
    const int dimensions = problem_.dimensions;
    return fmt::format("{} ranks, as {} blocks of up to {} points", split.ranks(),
                       fmt::join(std::span(split.process_grid()).first(dimensions), " x "),
                       fmt::join(std::span(largest).first(dimensions), " x "));
  }
  const int axis = split.split_axis(Layout::kPrimary);
  const Index most = split.block(Layout::kPrimary, 0).count[axis];
  const Index least = split.block(Layout::kPrimary, split.ranks() - 1).count[axis];
  const std::optional<Padding>& padding = split.padding();
  return fmt::format(
      "{} ranks, in slabs of {}{} along {}, {}", split.ranks(),
      least == most ? "" : fmt::format("{} or ", least), counted(most, "point"), kAxisNames[axis],
      padding ? fmt::format("with halos of {}, padded to {}", padding->depth, padding->length)
              : fmt::format("transposed to slabs along {}",
                            kAxisNames[split.split_axis(Layout::kTransposed)]));
}

std::vector<std::string> ResourceEstimate::describe_traffic(std::size_t stage) const {
  constexpr double kFarFewer = 0.5;
  if (offered_ranks_ == 1) return {};
  const std::vector<Traffic> methods = problem_.stage_model(stage)->traffic(offered_ranks_);
  if (methods.empty())
    return ranks_ > 1 ? std::vector{describe_exchange(stage)} : std::vector<std::string>{};
  const Traffic own = problem_.stage_model(stage)->traffic(ranks_).front();
  const auto on_ranks = [&](const Traffic& traffic) {
    return traffic.ranks == offered_ranks_ ? "" : ", on " + counted(traffic.ranks, "rank");
  };
  std::vector lines{fmt::format("A rank sends {} in a step of \"{}\"{}", format_bytes(own.bytes),
                                own.method, on_ranks(own))};
  for (const Traffic& other : std::span(methods).subspan(1)) {
    const bool is_better = other.ranks >= own.ranks && other.bytes < kFarFewer * own.bytes;
    lines.push_back(fmt::format("With method = \"{}\" it would send {}{}{}", other.method,
                                format_bytes(other.bytes), on_ranks(other),
                                is_better ? ", which is far fewer bytes" : ""));
  }
  return lines;
}

std::string ResourceEstimate::describe_exchange(std::size_t stage) const {
  const Decomposition split = split_of(stage);
  const ArrayType type{problem_.state_count().complex > 0, problem_.precision};
  const auto bytes = [&](Index points) {
    return format_bytes(static_cast<double>(points * type.element_bytes()));
  };
  if (split.is_slabs())
    return fmt::format("A rank sends {} in each transpose of a field",
                       bytes(split.points_in_transpose()));
  const AxisSet periodic = problem_.stage_model(stage)->requirements().periodic;
  const Block largest = split.block(Layout::kPrimary, 0);
  Index on_faces = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index parts = split.process_grid()[axis];
    const Index faces =
        parts > 1 && (periodic & axis_bit(axis)) ? 2 : std::min(parts - 1, Index{2});
    on_faces += faces * largest.slice(axis, 0, 1).points();
  }
  return fmt::format("A rank sends {} for each layer of a field's halo", bytes(on_faces));
}

std::string ResourceEstimate::describe_grid(const Backend& backend, std::size_t stage) const {
  std::vector<const char*> unfused;
  for (const int axis : unfused_axes(backend, stage)) unfused.push_back(kAxisNames[axis]);
  std::string method = problem_.is_spectral(stage) ? "fused sweeps" : "stencils";
  if (!unfused.empty()) {
    method =
        fmt::format("{} along {}", backend.is_gpu() ? "cuFFT" : "FFTW", fmt::join(unfused, ", "));
  }
  return fmt::format("{} points{}, {} precision, {}{}", problem_.grid(stage).describe_shape(),
                     describe_cells(problem_.grid(stage)),
                     problem_.precision == Precision::kDouble ? "double" : "single", method,
                     stage > 0 ? fmt::format(", from stage {}", stage + 1) : "");
}

std::vector<std::string> ResourceEstimate::describe(const Backend& backend) const {
  std::vector<std::string> lines;
  double checkpoint = 0;
  for (std::size_t index = 0; index < problem_.stages.size(); ++index) {
    checkpoint = std::max(checkpoint, checkpoint_bytes(deck_, index));
    if (!has_new_split(index)) continue;
    lines.push_back("Grid:    " + describe_grid(backend, index));
    lines.push_back("Split:   " + describe_split(index));
  }
  std::string frames = counted(size_of_series(deck_).frames, "snapshot");
  const std::vector<OutputView>& views = problem_.stages.front().observables.views;
  for (std::size_t i = 0; i < views.size(); ++i)
    frames +=
        fmt::format(", {} of {}", counted(size_of_series(deck_, i).frames, "frame"), views[i].name);
  lines.push_back(fmt::format("Memory:  {} a rank at the peak",
                              format_bytes(static_cast<double>(peak_bytes(backend)))));
  lines.push_back(fmt::format(
      "Disk:    {}, with {}; and up to {} of {} each", format_bytes(disk_bytes()), frames,
      counted(deck_.checkpoint.keep + 1, "checkpoint"), format_bytes(checkpoint)));
  return lines;
}

std::vector<Warning> ResourceEstimate::warnings() const {
  std::vector<Warning> found = problem_.warnings();
  if (ranks_ == offered_ranks_) return found;
  std::pair<int, std::size_t> fewest{offered_ranks_, 0};
  for (std::size_t stage = 0; stage < problem_.stages.size(); ++stage)
    fewest = std::min(fewest, {problem_.split(stage, offered_ranks_).ranks(), stage});
  const Stage& smallest = problem_.stages[fewest.second];
  const Requirements needs = problem_.stage_model(fewest.second)->requirements();
  const bool is_padded =
      needs.discretization == Discretization::kSpectral && needs.halo != Index3{} &&
      Decomposition::in_slabs(smallest.grid.points, offered_ranks_).ranks() > ranks_;
  const auto longest =
      std::ranges::max_element(smallest.grid.points) - smallest.grid.points.begin();
  const Decomposition split = split_of(fewest.second);
  const std::string reason =
      is_padded ? fmt::format(", as no slab may be thinner than its halo of {} points",
                              split.padding() ? split.padding()->depth : needs.halo[longest])
                : "";
  found.push_back(
      {"idle ranks", fmt::format("a grid of {} points can use {} of the {}{}; the rest stay idle",
                                 smallest.grid.describe_shape(), ranks_,
                                 counted(offered_ranks_, "rank"), reason)});
  return found;
}

Index members_in_batch(const io::Deck& deck, const Backend& backend, std::size_t stage) {
  const Index points = Index{1} << (backend.is_gpu() ? 20 : 14);
  return std::clamp(points / deck.problem->grid(stage).whole().points(), Index{1},
                    members_of(deck));
}

double checkpoint_bytes(const io::Deck& deck, std::size_t stage) {
  const Problem& problem = *deck.problem;
  const FieldCount fields = problem.stage_model(stage)->workspace().restart;
  return static_cast<double>(members_of(deck) * (fields.real + 2 * fields.complex)) *
         static_cast<double>(ArrayType{kReal, problem.precision}.bytes(problem.grid(stage).points));
}

std::string describe_stage(const Problem& problem, std::size_t index) {
  const Stage& stage = problem.stages[index];
  const std::string steps =
      stage.is_adaptive() ? "steps of the solver's choice"
                          : fmt::format("{} of {:g}", counted(stage.steps(), "step"), stage.dt());
  const std::string work = stage.is_stationary()
                               ? fmt::format("to a residual of {:g}", stage.stationary().tolerance)
                               : fmt::format("{}, from t = {:g} to {:g}", steps, stage.start,
                                             stage.start + stage.duration);
  std::string text = fmt::format("Stage {} of {}, {}: {}", index + 1, problem.stages.size(),
                                 stage.kind_name(), work);
  for (const std::string& line : problem.stage_model(index)->describe()) text += "\n  " + line;
  if (stage.ignores_step_keys) text += "\n  The stage has a dt, so it ignores tolerance and max_dt";
  return text;
}

}  // namespace quench::app
