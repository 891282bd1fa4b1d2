// Members that take their steps together, in one Simulation. A batch works on copies of their
// records, so until it is parked, dropping it takes them back to where they were.
#pragma once

#include <deque>

#include "app/driver/simulation.hpp"
#include "app/ensemble/ensemble_stage.hpp"
#include "app/ensemble/frame_shape.hpp"
#include "app/setup/output_schedule.hpp"
#include "solvers/observe/view_reducer.hpp"

namespace quench::app {

// Any method may throw a SharedError if one of the members is at fault, without saying which.
class Batch {
 public:
  Batch(EnsembleStage& stage, std::vector<Index> members, std::shared_ptr<const Problem> problem);

  // Begins the stage, or takes it up where the members were parked.
  void start();
  // Takes a burst of at most `most_steps` towards `end`, and measures what is then due. Returns the
  // number of steps.
  Index advance(double end, double most_steps);
  bool has_reached(double end) { return simulation_.has_reached(end); }
  [[nodiscard]] double position() const { return position_; }
  // Whether a check has stopped a member. The rest must then be parked, and go on without it.
  [[nodiscard]] bool has_failures() const { return !failures_.empty(); }

  // Hands the stage the members' fields, records and output. The batch can then go on.
  void park();
  // Hands the stage only the output, and the failure of the batch's one member.
  void fail(const std::string& error);

 private:
  struct Frames {
    Index series;
    FrameShape shape;
    Schedule schedule;
    std::optional<Sampler> sampler{};
    std::optional<ViewReducer> reducer{};
  };

  void prepare_frames();
  [[nodiscard]] double next_output() const;
  void measure();
  void check();
  void add_rows(std::vector<DiagnosticsRow> rows);
  void add_frame(Frames& frames);
  void add_to_sums(const Frames& frames, std::span<const ArraySource> arrays);
  void park_fields();
  // The time of an output, which has the same bits for all batches.
  [[nodiscard]] double time() const { return stage_.clock_at(position_).time; }

  EnsembleStage& home_;
  const Stage& stage_ = home_.stage;
  std::vector<Index> members_;
  std::shared_ptr<const Problem> problem_;
  Simulation simulation_;
  std::vector<std::string> columns_ = home_.deck.columns();
  Schedule rows_ = Schedule::of_diagnostics(stage_);
  Schedule checks_;
  std::deque<Frames> frames_;

  double position_;
  double burst_ = kDeepestHalo;
  std::vector<io::CheckRecord> check_records_;
  std::vector<DiagnosticsRow> last_rows_;
  std::map<std::size_t, std::string> failures_;  // by the member's place in the batch
  PendingOutput output_;
};

}  // namespace quench::app
