#include "app/recorder.hpp"

#include "io/run_directory.hpp"

namespace quench::app {

Recorder::Recorder(const io::Deck& deck, Domain& domain, std::filesystem::path directory)
    : deck_(deck),
      problem_(*deck.problem),
      domain_(domain),
      directory_(std::move(directory)),
      snapshots_(domain.ranks(), directory_, {problem_.grid, deck.output.stride}),
      summary_{.status = {},
               .device = domain.backend().is_gpu() ? "gpu" : "cpu",
               .device_name = domain.backend().description(),
               .ranks = domain.ranks().size()} {
  domain.ranks().on_root([&] {
    io::write_whole(directory_ / io::kDeckFile, deck.text);
    table_.emplace(directory_ / io::kDiagnosticsFile, deck.columns());
  });
}

void Recorder::begin_stage(std::size_t index, Stepper& stepper) {
  index_ = index;
  stepper_ = &stepper;
  summary_.stages.push_back({.kind = stage().kind_name()});
  user_columns_.emplace(domain_, stage(), problem_.variables(), stepper.interpolation());
  if (deck_.output.states) {
    state_sampler_.emplace(domain_, problem_.state_datasets(index), problem_.variables(),
                           problem_.precision, 1);
  }
  snapshot_sampler_.emplace(domain_, stage().observables.snapshot_fields, problem_.variables(),
                            deck_.output.precision, deck_.output.stride);
}

Row Recorder::measure() {
  State state = stepper_->state();
  Row row = user_columns_->measure(state, clock());
  row.merge(stepper_->diagnose(std::move(state)));
  return row;
}

io::FileLabel Recorder::label() const {
  return {clock()[kTime], stepper_->step(), static_cast<Index>(index_) + 1, deck_.text};
}

void Recorder::write_row(const Row& row) {
  const io::FileLabel now = label();
  summary_.stages.back().last = {now.stage, now.step, now.time, row};
  domain_.ranks().on_root([&] { table_->append(summary_.stages.back().last); });
}

void Recorder::write_snapshot() {
  if (stage().observables.snapshot_fields.empty()) return;
  if (snapshots_.has(clock()[kTime]) && !stage().is_solve()) return;
  const State state = stepper_->state();
  snapshots_.write(label(), snapshot_sampler_->sample(state, clock()));
}

void Recorder::write_state() {
  if (!state_sampler_) return;
  const State state = stepper_->state();
  io::write_field_file(domain_.ranks(), directory_ / io::state_file(label().stage), {problem_.grid},
                       label(), state_sampler_->sample(state, clock()));
}

void Recorder::note_stage(double seconds) {
  summary_.stages.back().steps = stepper_->step();
  summary_.stages.back().seconds = seconds;
}

void Recorder::write_summary(const std::string& status) {
  summary_.status = status;
  summary_.peak_bytes = domain_.backend().peak_bytes();
  io::write_summary(directory_ / io::kSummaryFile, summary_);
}

void Recorder::note_success() {
  domain_.ranks().on_root([&] { write_summary("finished"); });
}

void Recorder::note_failure(const std::string& error) noexcept {
  try {
    summary_.error = error;
    if (domain_.ranks().is_root()) write_summary("failed");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first failure is the news
  }
}

}  // namespace quench::app
