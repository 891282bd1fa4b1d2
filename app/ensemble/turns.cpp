#include "app/ensemble/turns.hpp"

#include "app/ensemble/partition.hpp"
#include "app/setup/format.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

bool has_work(const MemberRecord& record, const Stage& stage, double end) {
  switch (record.phase) {
    case MemberRecord::Phase::kWaiting: return true;
    case MemberRecord::Phase::kStepping: return record.position < end;
    case MemberRecord::Phase::kEnded: return record.elapsed < stage.duration;
    default: return false;
  }
}

}  // namespace

Turns::Turns(EnsembleStage& stage, double end, double most_steps)
    : stage_(stage), end_(end), most_steps_(most_steps) {
  std::map<Index, std::vector<Index>> batches;
  for (const auto& [member, record] : stage.records) {
    if (has_work(record, stage.stage, end)) batches[record.batch].push_back(member);
  }
  for (auto& [first, members] : batches) waiting_.push_back(std::move(members));
}

void Turns::work(double seconds) {
  for (const Stopwatch stopwatch; !are_over() && stopwatch.seconds() < seconds;) {
    try {
      batch_ ? continue_turn() : begin_turn();
    } catch (const SharedError& error) {
      if (error.failure() == Failure::kSystem) throw;
      if (waiting_.front().size() > 1) {
        split_turn(false);
        continue;
      }
      if (batch_) {
        batch_->fail(error.what());
      } else {
        stage_.fail(waiting_.front().front(), stage_.stage.start, error.what());
      }
      batch_.reset();
      waiting_.pop_front();
    }
  }
}

void Turns::begin_turn() {
  const std::vector<Index>& members = waiting_.front();
  std::shared_ptr<const Problem> problem = problem_of_batch(stage_.deck, members, stage_.index);
  if (!problem) {
    split_turn(true);
    return;
  }
  taken_ = 0;
  batch_.emplace(stage_, members, std::move(problem)).start();
  if (batch_->has_failures()) continue_turn();
}

void Turns::continue_turn() {
  Batch& batch = batch_.value();
  const auto goes_on = [&] { return !batch.has_failures() && !batch.has_reached(end_); };
  const auto steps_left = [&] { return most_steps_ - static_cast<double>(taken_); };
  if (goes_on()) taken_ += batch.advance(end_, steps_left());
  most_taken_ = std::max(most_taken_, taken_);
  if (goes_on() && steps_left() > 0) return;

  batch.park();
  fell_short_ |= goes_on();
  const bool has_another_turn = batch.has_failures() && !batch.has_reached(end_);
  batch_.reset();
  forget_failed_members();
  if (!has_another_turn || waiting_.front().empty()) waiting_.pop_front();
}

void Turns::forget_failed_members() {
  std::erase_if(waiting_.front(), [&](Index member) {
    return stage_.records.at(member).phase == MemberRecord::Phase::kFailed;
  });
}

// The cut between combinations that lies nearest to the middle parts the members that a scan keeps
// from being a batch.
void Turns::split_turn(bool by_combination) {
  batch_.reset();
  std::vector<Index>& members = waiting_.front();
  auto cut = members.begin() + std::ssize(members) / 2;
  if (by_combination) {
    const auto combination = [&](Index member) { return stage_.ensemble.combination_of(member); };
    const auto same = std::ranges::equal_range(members, combination(*cut), {}, combination);
    if (same.size() < members.size())
      cut = same.begin() > members.begin() ? same.begin() : same.end();
  }
  std::vector first_half(members.begin(), cut);
  members.erase(members.begin(), cut);
  for (const std::vector<Index>* half : {&first_half, &members}) {
    for (const Index member : *half) stage_.records.at(member).batch = half->front();
  }
  waiting_.push_front(std::move(first_half));
}

void Turns::park() {
  if (batch_) batch_->park();
}

double Turns::sum_of_positions() const {
  double sum = end_ * static_cast<double>(stage_.records.size());
  for (const std::vector<Index>& members : waiting_) {
    const double position = batch_ && &members == &waiting_.front()
                                ? batch_->position()
                                : stage_.records.at(members.front()).position;
    sum -= (end_ - position) * static_cast<double>(members.size());
  }
  return sum;
}

}  // namespace quench::app
