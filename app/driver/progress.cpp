#include "app/driver/progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace quench::app {
namespace {

constexpr double kRedrawSeconds = 0.1;

// Bounds on the seconds between the lines of a batch log, which grow as the stage goes on.
constexpr double kShortestPause = 2;
constexpr double kLongestPause = 600;

}  // namespace

Progress::Progress(Simulation& simulation, Log& log, bool quiet)
    : simulation_(simulation),
      log_(log),
      quiet_(quiet),
      next_report_(log.is_live() ? 0 : kShortestPause) {}

double Progress::rate() const {
  return static_cast<double>(stepper_.step() - first_step_) / seconds();
}

double Progress::steps_between_updates() const {
  // A burst must be short, because mpirun kills its ranks a second after it forwards SIGTERM.
  constexpr double kLongestBurst = 0.5;
  const auto taken = static_cast<double>(stepper_.step() - first_step_);
  if (rate() * kLongestBurst < kDeepestHalo) return 1;
  const double wanted = std::min(rate() * kRedrawSeconds, 8 * taken);
  // A stencil kernel fuses up to kDeepestHalo steps, but never across the end of a burst.
  return kDeepestHalo * std::max(std::floor(wanted / kDeepestHalo), 1.0);
}

void Progress::set_row(const DiagnosticsRow& row) {
  if (row_.empty() && stage_.is_stationary()) first_residual_ = row.at(kResidualColumn);
  row_ = row;
}

// A stationary stage's progress is logarithmic in its residual, which falls about exponentially.
double Progress::fraction() const {
  if (!stage_.is_stationary()) return stepper_.position() / stage_.end();
  return std::clamp(std::log(first_residual_ / row_.at(kResidualColumn)) /
                        std::log(first_residual_ / stage_.stationary().tolerance),
                    0.0, 1.0);
}

std::string Progress::values(int digits) const {
  std::string text;
  for (const std::string& column : simulation_.problem().headline_columns()) {
    const auto value = row_.find(column);
    if (value == row_.end()) continue;
    text +=
        fmt::format(" {}={:.{}g}", column, value->second, column == kResidualColumn ? 2 : digits);
  }
  return text;
}

std::string Progress::status() const {
  constexpr int kDigits = 6;
  const Index step = stepper_.step();
  const std::string speed = fmt::format("{:.{}f}", rate(), rate() < 10 ? 2 : 0);
  if (stage_.is_stationary())
    return fmt::format("iteration {}{} {}/s", step, values(kDigits), speed);
  const double position = stepper_.position();
  const double left = seconds() * (stage_.end() - position) / (position - first_position_);
  return fmt::format("t={:.4g}{} {} steps/s {} left", stage_.clock_at(position).time,
                     values(kDigits), speed, format_duration(left));
}

void Progress::update() {
  constexpr int kBarWidth = 10;
  const double now = seconds();
  if (quiet_ || now < next_report_) return;
  const double done = fraction();
  const std::string stage =
      fmt::format("{}/{}", simulation_.stage_index() + 1, simulation_.problem().stages.size());
  const std::string rest = fmt::format("{:3.0f}% {}", std::floor(100 * done), status());
  if (log_.is_live()) {
    const std::string bar(static_cast<std::size_t>(done * kBarWidth), '#');
    log_.show_status(fmt::format("{} [{:<{}}]{}", stage, bar, kBarWidth, rest));
    next_report_ = now + kRedrawSeconds / 2;
  } else {
    log_.say(fmt::format("  stage {} {}", stage, rest));
    next_report_ = now + std::clamp(now / 5, kShortestPause, kLongestPause);
  }
}

void Progress::finish() {
  constexpr int kDigits = 10;
  log_.say(fmt::format(
      "  {} in {}:{}",
      counted(stepper_.step() - first_step_, stage_.is_stationary() ? "iteration" : "step"),
      format_duration(seconds()), values(kDigits)));
}

}  // namespace quench::app
