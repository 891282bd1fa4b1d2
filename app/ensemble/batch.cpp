#include "app/ensemble/batch.hpp"

#include <cmath>

#include "app/driver/verdict.hpp"
#include "app/setup/format.hpp"
#include "io/hdf5/field_layout.hpp"

namespace quench::app {

Batch::Batch(EnsembleStage& stage, std::vector<Index> members,
             std::shared_ptr<const Problem> problem)
    : home_(stage),
      members_(std::move(members)),
      problem_(std::move(problem)),
      simulation_(*problem_, stage.backend, Communicator::self(), {}, stage.index),
      checks_(problem_->is_checked() ? Schedule::of_checks(stage_)
                                     : Schedule::of_frames(stage_, {})),
      position_(stage.records.at(members_.front()).position) {
  for (const Index member : members_) {
    check_records_.push_back(stage.records.at(member).checks);
    last_rows_.push_back(stage.records.at(member).last);
  }
}

void Batch::start() {
  using enum MemberRecord::Phase;
  const MemberRecord& first = home_.records.at(members_.front());
  SavedState saved{"the checkpoint", first.restart,
                   [&](const std::string& name) { return home_.fields.array(members_, name); }};
  for (const Index member : members_) saved.of_members.push_back(home_.records.at(member).restart);
  if (first.phase != kWaiting) {
    simulation_.resume(saved, {first.step, first.elapsed}, first.phase == kEnded, last_rows_, true);
  } else if (home_.index > 0) {
    simulation_.take_over(saved, last_rows_);
  } else {
    simulation_.start();
  }
  simulation_.begin_stage();
  prepare_frames();
  simulation_.stepper().plan_steps();
  if (first.phase == kWaiting) {
    measure();
  } else if (!stage_.is_stationary() && needs_verdict(stage_, check_records_.front())) {
    check();
  }
}

void Batch::prepare_frames() {
  StageMonitor& monitor = simulation_.monitor();
  for (const Index series : series_of(stage_)) {
    FrameShape shape(home_.deck, *problem_, home_.index, series);
    if (shape.fields.empty()) continue;
    const Schedule schedule = Schedule::of_frames(stage_, shape.interval);
    Frames& frames = frames_.emplace_back(series, std::move(shape), schedule);
    if (series < 0) {
      frames.sampler.emplace(monitor.domain(), frames.shape.fields, monitor.variables(),
                             Precision::kDouble, frames.shape.grid.stride);
    } else {
      frames.reducer.emplace(monitor.domain(), monitor.stage(),
                             monitor.stage().observables.views[series], monitor.variables(),
                             monitor.interpolation(), Precision::kDouble);
    }
  }
}

// The steps land on the times of snapshots even if these have no fields, as in a run of its own.
double Batch::next_output() const {
  double next =
      std::min({rows_.next_after(position_), checks_.next_after(position_),
                Schedule::of_frames(stage_, stage_.snapshot_every).next_after(position_)});
  for (const Frames& frames : frames_) next = std::min(next, frames.schedule.next_after(position_));
  return next;
}

Index Batch::advance(double end, double most_steps) {
  constexpr double kBurstSeconds = 0.005;  // when the ranks meet, all wait for the last burst
  const double output = next_output();
  const Stopwatch stopwatch;
  const Index steps =
      simulation_.advance_towards(std::min(output, end), std::min(burst_, most_steps));
  const bool is_due = simulation_.has_reached(output);
  position_ = is_due && !stage_.is_stationary() ? output : simulation_.stepper().position();
  if (is_due) {
    measure();
  } else {
    home_.backend.synchronize();
  }
  if (stopwatch.seconds() < kBurstSeconds)
    burst_ = std::max(burst_, 4 * static_cast<double>(steps));
  return steps;
}

// The checks come before the output, which must leave out the members that they stop.
void Batch::measure() {
  Stepper& stepper = simulation_.stepper();
  const bool is_last = stepper.finished();
  const auto is_due = [&](const Frames& frames) {
    if (frames.series == FrameKey::kSolidMask) return position_ == 0;
    return stage_.is_stationary() ? is_last : frames.schedule.is_due(position_);
  };
  const bool has_row = is_last || rows_.is_due(position_);
  // No frame of a diverged state may join a mean, and measuring finds such a state.
  std::vector<DiagnosticsRow> rows;
  if (has_row || std::ranges::any_of(frames_, is_due))
    rows = simulation_.monitor().measure_members();
  if (is_last) {
    for (const DiagnosticsRow& row : rows) stepper.conclude(row);
  }
  if (stage_.is_stationary() ? is_last : checks_.is_due(position_)) check();
  if (has_row) add_rows(std::move(rows));
  for (Frames& frames : frames_) {
    if (is_due(frames)) add_frame(frames);
  }
}

void Batch::check() { failures_ = judge_members(simulation_, check_records_); }

void Batch::add_rows(std::vector<DiagnosticsRow> rows) {
  const Stepper& stepper = simulation_.stepper();
  const bool is_in_mean = !stage_.is_stationary() || stepper.finished();
  for (std::size_t i = 0; i < members_.size(); ++i) {
    if (failures_.contains(i)) continue;
    output_.rows.insert(output_.rows.end(),
                        {static_cast<double>(members_[i]), is_in_mean ? 1.0 : 0.0,
                         static_cast<double>(stepper.step()), time()});
    for (const std::string& column : columns_) {
      const auto value = rows[i].find(column);
      output_.rows.push_back(value != rows[i].end() ? value->second : std::nan(""));
    }
  }
  last_rows_ = std::move(rows);
}

void Batch::add_frame(Frames& frames) {
  StageMonitor& monitor = simulation_.monitor();
  const State state = monitor.state();
  if (frames.sampler) {
    add_to_sums(frames, frames.sampler->sample(state, monitor.clock()));
    return;
  }
  ViewReducer& reducer = frames.reducer.value();
  reducer.reduce(state, monitor.clock());
  add_to_sums(frames,
              reducer.sources(monitor.clock(), std::ssize(monitor.domain().exchanger().staging())));
}

void Batch::add_to_sums(const Frames& frames, std::span<const ArraySource> arrays) {
  // For each member of the batch: the sums that it joins, and for how many members in each.
  std::vector<std::map<FrameSum*, double>> weights(members_.size());
  for (std::size_t i = 0; i < members_.size(); ++i) {
    if (failures_.contains(i)) continue;
    for (const Index member : home_.represented.at(members_[i])) {
      const Index layer =
          frames.shape.holds_members ? member : home_.ensemble.combination_of(member);
      FrameSum& sum = output_.frames[{time(), frames.series, layer}];
      ++sum.members;
      sum.step = simulation_.stepper().step();
      ++weights[i][&sum];
    }
  }
  std::byte* const staging = simulation_.domain().exchanger().staging().data();
  for (Index start = 0; const ArraySource& array : arrays) {
    for (const Block& piece : array.pieces) {
      array.fetch(piece, staging);
      for (const std::byte* values = staging; const auto& sums : weights) {
        io::for_each_extent(frames.shape.grid, start, array.type, piece, values,
                            [&](Index offset, auto bytes) {
                              const std::span numbers(reinterpret_cast<const double*>(bytes.data()),
                                                      bytes.size() / sizeof(double));
                              for (const auto& [sum, weight] : sums)
                                sum->add(offset / sizeof(double), numbers, weight);
                            });
        values += array.type.bytes(piece.count);
      }
    }
    start += array.type.bytes(frames.shape.grid.points());
  }
}

void Batch::park_fields() {
  Stepper& stepper = simulation_.stepper();
  Domain& domain = simulation_.domain();
  const auto store = [&](std::span<const ArraySource> arrays) {
    for (const ArraySource& array : arrays)
      home_.fields.store(members_, array, domain.exchanger().staging().data());
  };
  if (stepper.finished()) {
    const State state = stepper.state();
    Sampler sampler(domain, problem_->state_datasets(home_.index), problem_->variables(),
                    problem_->precision, 1);
    store(sampler.sample(state, simulation_.monitor().clock()));
    return;
  }
  stepper.stop_at(next_output());  // A saved stepper holds the steps that were planned for this.
  const RestartState state = stepper.restart_state();
  RestartStateReader(domain, {}).read(state, store);
  for (Index i = 0; i < std::ssize(members_); ++i)
    home_.records.at(members_[i]).restart = state.values(i);
}

void Batch::park() {
  using enum MemberRecord::Phase;
  park_fields();
  Stepper& stepper = simulation_.stepper();
  for (std::size_t i = 0; i < members_.size(); ++i) {
    MemberRecord& record = home_.records.at(members_[i]);
    record = {stepper.finished() ? kEnded : kStepping,
              members_.front(),
              stepper.step(),
              position_,
              simulation_.monitor().clock().stage_time,
              stepper.finished() ? Numbers{} : std::move(record.restart),
              check_records_[i],
              last_rows_[i]};
  }
  for (const auto& [place, error] : failures_) home_.fail(members_[place], time(), error);
  home_.output.add(std::exchange(output_, {}));
  std::ranges::move(simulation_.solver().take_notices(), std::back_inserter(home_.notices));
  std::ranges::move(stepper.take_notices(), std::back_inserter(home_.notices));
}

void Batch::fail(const std::string& error) {
  home_.output.add(std::exchange(output_, {}));
  home_.fail(members_.front(), time(), error);
}

}  // namespace quench::app
