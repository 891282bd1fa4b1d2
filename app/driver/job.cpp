#include "app/driver/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "app/driver/time_loop.hpp"
#include "app/driver/verdict.hpp"
#include "io/run/run_directory.hpp"

namespace quench::app {
namespace {

// Whether the second grid may be coarser along any axis, or leaves out a part of the first one's
// box.
bool may_lose_detail(const Grid& before, const Grid& after) {
  return std::ranges::any_of(axes_in(kAllAxes), [&](int axis) {
    return after.grading[axis] != before.grading[axis] ||
           after.spacing(axis) > before.spacing(axis) || after.lower[axis] > before.lower[axis] ||
           after.upper[axis] < before.upper[axis];
  });
}

}  // namespace

Job::Job(Simulation& simulation, const JobInputs& inputs, SamplingValues sampling)
    : RecordedJob(inputs, simulation.backend(), simulation.ranks()),
      simulation_(simulation),
      recorder_(std::in_place, simulation.domain(), files_, log_, queue_bytes_),
      sampling_(std::move(sampling)) {}

void Job::run_stages() {
  const auto write_checkpoint = [&] {
    recorder_->write_checkpoint_between_stages(simulation_.solver());
  };
  while (!simulation_.finished()) {
    if (simulation_.needs_new_domain()) change_domain();
    const std::size_t index = simulation_.stage_index();
    attempted_stage_ = static_cast<Index>(index) + 1;
    if (const auto value = index < sampling_.size() ? sampling_[index] : std::nullopt) {
      const double threshold = simulation_.stage().checks[Check::kSampling].value_or(0);
      next_checks_.by_name[name_of(Check::kSampling)] = {*value, threshold};
    }
    if (index > 0 && index <= files_.summary.stages.size())
      carry_over(files_.summary.stages[index - 1].checks, next_checks_);
    if (!run_stage(simulation_, *recorder_, stop_policy_, log_, options_.quiet,
                   std::exchange(next_checks_, {})))
      return;
    simulation_.end_stage();
    stop_policy_.note_progress(0);
    if (!simulation_.finished() && stop_policy_.poll(index, write_checkpoint)) return;
  }
}

void Job::change_domain() {
  const Stage& stage = simulation_.stage();
  const Grid& before = simulation_.domain().grid();
  // The checks may refuse the new grid, and the run must then be able to go on from here.
  if (!files_.deck.output.states && may_lose_detail(before, stage.grid))
    recorder_->write_checkpoint_between_stages(simulation_.solver());
  recorder_->flush();
  recorder_.reset();
  attempted_stage_ = 0;
  if (stage.grid != before)
    log_.say(fmt::format("Resampling onto {} points", stage.grid.describe_shape()));
  const std::vector<Finding> findings =
      simulation_.change_domain(files_.directory, files_.deck.output.states,
                                files_.summary.stages.back().last.values, next_checks_.memory);
  if (const auto failure = judge(findings, stage.checks, stage.grid_origin, next_checks_))
    throw NumericalError(*failure);
  recorder_.emplace(simulation_.domain(), files_, log_, queue_bytes_);
}

}  // namespace quench::app
