#include "app/ensemble/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace quench::app {
namespace {

using enum PendingOutput::RowEntry;

struct MemberRow {
  Index member;
  const double* numbers;  // its representative's

  [[nodiscard]] auto order() const { return std::tuple(numbers[kTime], member, numbers[kStep]); }
};

std::vector<MemberRow> rows_of_members(const EnsembleStage& stage, std::span<const double> rows,
                                       std::size_t columns) {
  std::vector<MemberRow> all;
  for (; !rows.empty(); rows = rows.subspan(kFirstColumn + columns)) {
    for (const Index member : stage.represented.at(static_cast<Index>(rows[kRepresentative])))
      all.push_back({member, rows.data()});
  }
  std::ranges::sort(all, {}, &MemberRow::order);
  return all;
}

// The mean of a column and its standard error. Summing the differences from the first value keeps
// the digits of a small spread, and makes the error of equal values exactly 0.
std::array<double, 2> mean_and_error(std::span<const MemberRow> rows, std::size_t column) {
  const auto value = [&](const MemberRow& row) { return row.numbers[kFirstColumn + column]; };
  const auto count = static_cast<double>(rows.size());
  const double first = std::isfinite(value(rows.front())) ? value(rows.front()) : 0;
  double shift = 0;
  for (const MemberRow& row : rows) shift += value(row) - first;
  shift /= count;
  double squares = 0;
  for (const MemberRow& row : rows) squares += std::pow(value(row) - first - shift, 2);
  return {first + shift, std::sqrt(squares / (count * (count - 1)))};
}

// The numbers of a row of diagnostics.csv, for members of one time and combination.
std::vector<double> row_of_means(const io::Ensemble& ensemble, std::span<const MemberRow> rows,
                                 std::size_t columns) {
  std::vector<double> means{0, rows.front().numbers[kTime]};
  for (const MemberRow& row : rows) means.front() = std::max(means.front(), row.numbers[kStep]);
  std::ranges::copy(ensemble.values_of(ensemble.combination_of(rows.front().member)),
                    std::back_inserter(means));
  means.push_back(static_cast<double>(rows.size()));
  for (std::size_t column = 0; column < columns; ++column)
    std::ranges::copy(mean_and_error(rows, column), std::back_inserter(means));
  return means;
}

// Collects the numbers of rows, and appends them to a table a few at a time.
class RowBuffer {
 public:
  RowBuffer(io::DiagnosticsTable& table, Index stage_number)
      : table_(table), stage_number_(stage_number) {}

  void add(std::span<const double> numbers) {
    numbers_.insert(numbers_.end(), numbers.begin(), numbers.end());
  }
  void end_row(bool is_last) {
    constexpr std::size_t kMostNumbers = 1 << 16;
    if (!is_last && numbers_.size() < kMostNumbers) return;
    table_.append(stage_number_, numbers_);
    numbers_.clear();
  }

 private:
  io::DiagnosticsTable& table_;
  Index stage_number_;
  std::vector<double> numbers_;
};

void write_member_rows(const io::Ensemble& ensemble, std::span<const MemberRow> rows,
                       std::size_t columns, RunFiles& files) {
  RowBuffer buffer(files.members.value(), std::ssize(files.summary.stages));
  for (const MemberRow& row : rows) {
    buffer.add(
        std::array{row.numbers[kStep], row.numbers[kTime], static_cast<double>(row.member + 1)});
    buffer.add(ensemble.values_of(ensemble.combination_of(row.member)));
    buffer.add({row.numbers + kFirstColumn, columns});
    buffer.end_row(&row == &rows.back());
  }
  files.summary.ensemble.value().member_rows += std::ssize(rows);
}

void write_mean_rows(const io::Ensemble& ensemble, std::span<const MemberRow> rows,
                     std::span<const std::string> columns, RunFiles& files) {
  RowBuffer buffer(files.diagnostics.value(), std::ssize(files.summary.stages));
  const auto group_of = [&](const MemberRow& row) {
    return std::pair(row.numbers[kTime], ensemble.combination_of(row.member));
  };
  io::Measurement& last = files.summary.stages.back().last;
  std::vector<double> means;
  while (!rows.empty()) {
    const auto count =
        std::ranges::upper_bound(rows, group_of(rows.front()), {}, group_of) - rows.begin();
    means = row_of_means(ensemble, rows.first(count), columns.size());
    rows = rows.subspan(count);
    buffer.add(means);
    buffer.end_row(rows.empty());
    ++files.summary.ensemble.value().mean_rows;
    last.step = std::max(last.step, static_cast<Index>(means[0]));
    last.time = means[1];
  }
  if (means.empty() || !ensemble.scans.empty()) return;
  last.values.clear();
  for (auto value = means.begin() + 2; const std::string& name : ensemble.mean_columns(columns))
    last.values[name] = *value++;
}

}  // namespace

void write_rows(const EnsembleStage& stage, std::span<const double> rows, RunFiles& files) {
  const std::vector<std::string> columns = stage.deck.columns();
  std::vector<MemberRow> all = rows_of_members(stage, rows, columns.size());
  write_member_rows(stage.ensemble, all, columns.size(), files);
  std::erase_if(all, [](const MemberRow& row) { return row.numbers[kIsInMean] == 0; });
  write_mean_rows(stage.ensemble, all, columns, files);
}

}  // namespace quench::app
