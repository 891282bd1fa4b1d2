#include "app/driver/simulation.hpp"

#include <algorithm>
#include <cmath>

#include "app/driver/resume.hpp"
#include "io/hdf5/field_file.hpp"
#include "io/run/run_directory.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {

Simulation::Simulation(const Problem& problem, Backend& backend, Communicator ranks,
                       const TransportOptions& transport, std::size_t index)
    : problem_(problem),
      backend_(backend),
      ranks_(std::move(ranks)),
      transport_(transport),
      index_(index) {
  make_domain();
}

void Simulation::make_domain() {
  // NOLINTNEXTLINE(modernize-make-unique): a Domain cannot be moved
  domain_.reset(new Domain(problem_.domain_on(backend_, ranks_, transport_, index_)));
}

void Simulation::start() {
  solver_ = problem_.make_solver(*domain_);
  solver_->set_initial_state();
  begin_stage();
}

void Simulation::resume(const io::RestartPoint& point) {
  const bool between_stages = point.position.between_stages;
  resume(point.saved(problem_, index_), start_point_of(point), between_stages,
         {&point.summary.stages.back().last.values, 1},
         between_stages && is_extended(problem_, point.summary));
}

void Simulation::resume(const SavedState& saved, const StartPoint& start, bool between_stages,
                        std::span<const DiagnosticsRow> last_rows, bool is_extended) {
  resumed_at_ = start;
  if (!between_stages) {
    solver_ = problem_.make_solver(*domain_);
    begin_stage(&saved);
    return;
  }
  take_over(saved, last_rows);
  if (!is_extended) end_stage();
}

void Simulation::take_over(const SavedState& saved, std::span<const DiagnosticsRow> last_rows) {
  solver_ = problem_.make_solver(*domain_);
  restore(*domain_, saved, solver_->restart_state());
  solver_->carry_on_from(last_rows);
}

Stepper& Simulation::stepper() {
  if (!stepper_) throw std::logic_error("no stage of the simulation is running");
  return *stepper_;
}

StageMonitor& Simulation::monitor() {
  return monitor_ ? *monitor_ : monitor_.emplace(*domain_, problem_, index_, stepper());
}

bool Simulation::has_reached(double position) {
  return stepper().position() >= position || stepper().finished();
}

Index Simulation::advance_towards(double position, double most_steps) {
  if (has_reached(position)) return 0;
  stepper_->stop_at(std::min(position, stage().end()));
  if (!stepper_->heeds_stops())
    most_steps = std::min(most_steps, std::ceil(position - stepper_->position()));
  const Index before = stepper_->step();
  stepper_->advance(static_cast<Index>(most_steps));
  return stepper_->step() - before;
}

void Simulation::advance_to(double position) {
  constexpr double kMostSteps = 1e15;
  while (!has_reached(position)) advance_towards(position, kMostSteps);
}

std::vector<std::complex<double>> Simulation::field(const std::string& name) {
  std::vector<NamedFormula> fields = problem_.state_fields();
  std::erase_if(fields, [&](const NamedFormula& field) { return field.name != name; });
  if (fields.empty()) throw InputError("the state has no field '" + name + "'");
  Sampler sampler(*domain_, fields, problem_.variables(), Precision::kDouble, 1);
  const State state = stepper_ ? stepper_->state() : state_between_stages(problem_, *solver_);
  const ArraySource source = sampler.sample(state, {}).front();
  const Index3& points = domain_->grid().points;
  std::vector<std::complex<double>> values(problem_.members * domain_->grid().whole().points());
  for (const Block& piece : source.pieces) {
    source.fetch(piece, domain_->exchanger().staging().data());
    const auto* next = reinterpret_cast<const double*>(domain_->exchanger().staging().data());
    const Index rows = piece.count[1] * piece.count[2];
    for (Index row = 0; row < problem_.members * rows; ++row) {
      const Index y = piece.first[1] + row % piece.count[1];
      const Index z = piece.first[2] + row % rows / piece.count[1] + row / rows * points[2];
      std::complex<double>* const line = &values[piece.first[0] + points[0] * (y + points[1] * z)];
      for (Index x = 0; x < piece.count[0]; ++x, next += source.type.complex ? 2 : 1)
        line[x] = {next[0], source.type.complex ? next[1] : 0};
    }
  }
  // Each point belongs to one rank and is zero on the others, so a sum gathers the field.
  const std::span numbers(reinterpret_cast<double*>(values.data()), 2 * values.size());
  std::ranges::copy(ranks_.allreduce(numbers, std::vector(numbers.size(), ReduceOp::kSum)),
                    numbers.begin());
  return values;
}

void Simulation::next_stage(const std::filesystem::path& scratch) {
  const DiagnosticsRow last_row = diagnostics();
  end_stage();
  if (finished()) return;
  if (needs_new_domain()) {
    Numbers unused;
    change_domain(scratch, false, last_row, unused);
  }
  begin_stage();
}

void Simulation::end_stage() {
  monitor_.reset();
  stepper_.reset();
  stage_range_.reset();
  resumed_at_.reset();
  ++index_;
}

std::vector<Finding> Simulation::change_domain(const std::filesystem::path& directory,
                                               bool has_state_file, const DiagnosticsRow& last_row,
                                               Numbers& check_memory) {
  require_one_member(problem_.members);
  const auto last_number = static_cast<Index>(index_);
  auto* const giver = dynamic_cast<ConservingSolver*>(solver_.get());
  const Handover handover =
      giver != nullptr && problem_.has_new_grid(index_) ? giver->hand_over(index_ - 1) : Handover{};
  const bool needs_file = !has_state_file || !handover.arrays.empty();
  const auto file = directory / (needs_file ? io::kHandoverFile : io::state_file(last_number));
  if (needs_file) {
    const Stage& last = problem_.stages.at(index_ - 1);
    const Clock end = last.clock_at(last.end());
    std::vector<NamedFormula> arrays = problem_.state_datasets(index_ - 1);
    arrays.insert(arrays.end(), handover.arrays.begin(), handover.arrays.end());
    Sampler sampler(*domain_, arrays, problem_.variables(), problem_.precision, 1);
    io::write_field_file(domain_->exchanger(), file,
                         {{domain_->grid()},
                          {end.time, 0, last_number, ""},
                          sampler.sample(state_between_stages(problem_, *solver_), end)});
  }
  solver_.reset();
  domain_.reset();
  backend_.release_scratch();
  make_domain();
  solver_ = problem_.make_solver(*domain_);
  const io::RestartPoint point{file, {}, {}, {}};
  restore(*domain_, point.saved(problem_, index_), solver_->restart_state());
  solver_->carry_on_from({&last_row, 1});
  if (!handover.arrays.empty()) {
    dynamic_cast<ConservingSolver&>(*solver_).take_over(index_, handover.numbers,
                                                        point.remap(problem_, index_));
  }
  std::optional<Finding> aliasing;
  if (problem_.has_new_grid(index_))
    ranks_.run_or_fail_together([&] { aliasing = point.aliasing(problem_, index_); });
  ranks_.on_root([&] { remove(directory / io::kHandoverFile); });
  if (!problem_.has_new_grid(index_)) return {};
  std::vector<Finding> findings = solver_->note_new_grid(index_, last_row, check_memory);
  if (aliasing) findings.push_back(*std::move(aliasing));
  return findings;
}

void Simulation::begin_stage(const SavedState* saved) {
  if (stepper_) return;
  stage_range_.emplace("stage " + std::to_string(index_ + 1) + ": " + stage().kind_name());
  stepper_ = resumed_at_
                 ? solver_->resume_stage(index_, {resumed_at_->step, resumed_at_->elapsed, saved})
                 : solver_->begin_stage(index_);
}

}  // namespace quench::app
