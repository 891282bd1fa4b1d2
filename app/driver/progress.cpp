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

ProgressLine::ProgressLine(Log& log, bool quiet, std::size_t stage, std::size_t stages)
    : log_(log),
      quiet_(quiet),
      stage_(fmt::format("{}/{}", stage + 1, stages)),
      next_report_(log.is_live() ? 0 : kShortestPause) {}

void ProgressLine::show(double fraction, const std::string& status) {
  constexpr int kBarWidth = 10;
  // A residual of exactly 0 makes the fraction NaN.
  fraction = fraction > 0 ? std::min(fraction, 1.0) : 0;
  const double now = seconds();
  const std::string rest = fmt::format("{:3.0f}% {}", std::floor(100 * fraction), status);
  if (log_.is_live()) {
    const std::string bar(static_cast<std::size_t>(fraction * kBarWidth), '#');
    log_.show_status(fmt::format("{} [{:<{}}]{}", stage_, bar, kBarWidth, rest));
    next_report_ = now + kRedrawSeconds / 2;
  } else {
    log_.say(fmt::format("  stage {} {}", stage_, rest));
    next_report_ = now + std::clamp(now / 5, kShortestPause, kLongestPause);
  }
}

void ProgressLine::update(double fraction) {
  if (!first_) first_ = {seconds(), fraction};
  if (!is_due()) return;
  const double left = (seconds() - first_->first) * (1 - fraction) / (fraction - first_->second);
  show(fraction, fraction > first_->second ? format_duration(left) + " left" : "");
}

std::string describe_headlines(const Problem& problem, const DiagnosticsRow& row, int digits) {
  std::string text;
  for (const std::string& column : problem.headline_columns()) {
    const auto value = row.find(column);
    if (value == row.end() || std::isnan(value->second)) continue;
    text +=
        fmt::format(" {}={:.{}g}", column, value->second, column == kResidualColumn ? 2 : digits);
  }
  return text;
}

Progress::Progress(Simulation& simulation, Log& log, bool quiet)
    : simulation_(simulation),
      log_(log),
      line_(log, quiet, simulation.stage_index(), simulation.problem().stages.size()) {}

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
  if (stage_.is_stationary())
    largest_residual_ = std::max(largest_residual_, row.at(kResidualColumn));
  row_ = row;
}

// A stationary stage's progress is logarithmic in its residual, which falls about exponentially.
double Progress::fraction() const {
  if (!stage_.is_stationary()) return stepper_.position() / stage_.end();
  return std::log(largest_residual_ / row_.at(kResidualColumn)) /
         std::log(largest_residual_ / stage_.stationary().tolerance);
}

std::string Progress::status() const {
  constexpr int kDigits = 6;
  const Index step = stepper_.step();
  const std::string speed = fmt::format("{:.{}f}", rate(), rate() < 10 ? 2 : 0);
  if (stage_.is_stationary())
    return fmt::format("iteration {}{} {}/s", step,
                       describe_headlines(simulation_.problem(), row_, kDigits), speed);
  const double position = stepper_.position();
  const double left = seconds() * (stage_.end() - position) / (position - first_position_);
  return fmt::format("t={:.4g}{} {} steps/s {} left", stage_.clock_at(position).time,
                     describe_headlines(simulation_.problem(), row_, kDigits), speed,
                     format_duration(left));
}

void Progress::update() {
  if (line_.is_due()) line_.show(fraction(), status());
}

void Progress::finish() {
  constexpr int kDigits = 10;
  log_.say(fmt::format(
      "  {} in {}:{}",
      counted(stepper_.step() - first_step_, stage_.is_stationary() ? "iteration" : "step"),
      format_duration(seconds()), describe_headlines(simulation_.problem(), row_, kDigits)));
}

}  // namespace quench::app
