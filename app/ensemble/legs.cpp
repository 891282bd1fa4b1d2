#include "app/ensemble/legs.hpp"

#include "app/ensemble/frame_shape.hpp"
#include "app/setup/output_schedule.hpp"

namespace quench::app {
namespace {

// The fixed steps that keep a batch busy for a few seconds.
double steps_worth_a_leg(const EnsembleStage& stage) {
  const bool is_gpu = stage.backend.is_gpu();
  const auto points = static_cast<double>(stage.stage.grid.whole().points());
  return std::max(is_gpu ? 0x1p38 / std::max(points, 0x1p20) : 0x1p28 / std::max(points, 0x1p14),
                  0x1p10);
}

}  // namespace

double end_of_leg(const EnsembleStage& stage, double start) {
  constexpr double kMostPendingNumbers = 0x1p24;
  const Stage& own = stage.stage;
  if (own.is_stationary()) return own.end();

  // Each schedule of output, with the numbers that one of its times adds.
  const Index in_row = std::ssize(stage.deck.columns()) + PendingOutput::kFirstColumn;
  std::vector outputs{std::pair(Schedule::of_diagnostics(own),
                                static_cast<double>(in_row * stage.ensemble.members()))};
  for (const Index series : series_of(own)) {
    const FrameShape shape(stage.deck, *stage.deck.problem, stage.index, series);
    if (!shape.fields.empty())
      outputs.emplace_back(Schedule::of_frames(own, shape.interval), shape.values());
  }
  const double far_enough = own.is_adaptive() ? own.end() : start + steps_worth_a_leg(stage);
  double end = start;
  for (double numbers = 0;
       end < std::min(far_enough, own.end()) && numbers < kMostPendingNumbers;) {
    double next = own.end();
    for (const auto& [schedule, size] : outputs) next = std::min(next, schedule.next_after(end));
    for (const auto& [schedule, size] : outputs) numbers += schedule.is_due(next) ? size : 0;
    end = next;
  }
  return end;
}

}  // namespace quench::app
