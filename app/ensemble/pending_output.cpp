#include "app/ensemble/pending_output.hpp"

#include <cmath>

namespace quench::app {

// Knuth's TwoSum.
void FrameSum::add(std::size_t first, std::span<const double> values, double weight) {
  sums_.resize(std::max(sums_.size(), first + values.size()));
  errors_.resize(sums_.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double before = sums_[first + i];
    const double term = weight * values[i];
    const double sum = sums_[first + i] = before + term;
    const double taken = sum - before;
    errors_[first + i] += (before - (sum - taken)) + (term - taken);
  }
}

void FrameSum::add(const FrameSum& other) {
  members += other.members;
  step = std::max(step, other.step);
  add(0, other.sums_);
  for (std::size_t i = 0; i < other.errors_.size(); ++i) errors_[i] += other.errors_[i];
}

double FrameSum::mean(std::size_t place) const {
  if (members == 0) return std::numeric_limits<double>::quiet_NaN();
  const double sum = sums_.at(place);
  return (std::isfinite(sum) ? sum + errors_[place] : sum) / static_cast<double>(members);
}

void PendingOutput::add(PendingOutput more) {
  rows.insert(rows.end(), more.rows.begin(), more.rows.end());
  frames.merge(more.frames);
  for (const auto& [key, sum] : more.frames) frames.at(key).add(sum);
}

std::vector<double> PendingOutput::flat_frames() const {
  std::vector<double> flat;
  for (const auto& [key, sum] : frames) {
    flat.push_back(key.time);
    for (const Index number : {key.series, key.layer, sum.members, sum.step, std::ssize(sum.sums_)})
      flat.push_back(static_cast<double>(number));
    flat.insert(flat.end(), sum.sums_.begin(), sum.sums_.end());
    flat.insert(flat.end(), sum.errors_.begin(), sum.errors_.end());
  }
  return flat;
}

void PendingOutput::add_flat_frames(std::span<const double> flat) {
  const auto take = [&](Index count) {
    const std::span taken = flat.first(count);
    flat = flat.subspan(count);
    return std::vector(taken.begin(), taken.end());
  };
  const auto whole = [&] { return static_cast<Index>(take(1).front()); };
  while (!flat.empty()) {
    const FrameKey key{take(1).front(), whole(), whole()};
    FrameSum sum;
    sum.members = whole();
    sum.step = whole();
    const Index size = whole();
    sum.sums_ = take(size);
    sum.errors_ = take(size);
    frames[key].add(sum);
  }
}

PendingOutput PendingOutput::gathered(PendingOutput own, const Communicator& ranks) {
  own.rows = ranks.gather_on_root(std::move(own.rows));
  if (ranks.is_root()) {
    own.add_flat_frames(ranks.gather_on_root({}));
    return own;
  }
  return {ranks.gather_on_root(own.flat_frames())};
}

io::Lists PendingOutput::for_file() && {
  io::Lists lists;
  if (!frames.empty()) lists[std::string(kPrefix) + "frames"] = flat_frames();
  if (!rows.empty()) lists[std::string(kPrefix) + "rows"] = std::move(rows);
  return lists;
}

PendingOutput PendingOutput::from_file(io::Lists lists) {
  PendingOutput output{std::move(lists["rows"])};
  output.add_flat_frames(lists["frames"]);
  return output;
}

}  // namespace quench::app
