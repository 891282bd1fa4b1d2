#include "app/ensemble/member_records.hpp"

#include <bit>
#include <set>

namespace quench::app {
namespace {

// The NaN that marks a number which a member lacks. Arithmetic never gives this one.
constexpr std::uint64_t kAbsentBits = 0x7ff8'0000'0000'0abeULL;
constexpr auto kAbsent = std::bit_cast<double>(kAbsentBits);

Numbers flattened(const MemberRecord& record) {
  Numbers numbers{{"phase", static_cast<double>(record.phase)},
                  {"batch", static_cast<double>(record.batch)},
                  {"step", static_cast<double>(record.step)},
                  {"position", record.position},
                  {"elapsed", record.elapsed}};
  for (const auto& [name, value] : record.restart) numbers["restart." + name] = value;
  for (const auto& [name, value] : record.checks.memory) numbers["memory." + name] = value;
  for (const auto& [name, value] : record.last) numbers["last." + name] = value;
  for (const auto& [name, check] : record.checks.by_name)
    numbers.insert({{"worst." + name, check.worst}, {"threshold." + name, check.threshold}});
  return numbers;
}

}  // namespace

MemberTable MemberTable::gather(const Communicator& ranks, const MemberRecords& records,
                                const io::Ensemble& ensemble, std::size_t stage) {
  std::set<std::string> names{"phase", "batch"};
  for (const auto& [member, record] : records) {
    for (const auto& [name, value] : flattened(record)) names.insert(name);
  }
  for (const std::string& name : ranks.gather(std::vector(names.begin(), names.end())))
    names.insert(name);

  std::vector<double> rows;
  for (const auto& [member, record] : records) {
    const Numbers numbers = flattened(record);
    rows.push_back(static_cast<double>(member));
    for (const std::string& name : names) {
      const auto found = numbers.find(name);
      rows.push_back(found == numbers.end() ? kAbsent : found->second);
    }
  }
  rows = ranks.gather_on_root(std::move(rows));
  if (!ranks.is_root()) return MemberTable({});

  std::vector<const double*> row_of(ensemble.members());
  for (std::size_t at = 0; at < rows.size(); at += names.size() + 1)
    row_of[static_cast<Index>(rows[at])] = &rows[at + 1];
  for (Index member = 0; member < ensemble.members(); ++member)
    row_of[member] = row_of[ensemble.representative(member, stage)];
  io::Lists lists;
  for (const std::string& name : names) {
    const std::size_t column = lists.size();
    const double if_gone =
        name == "phase" ? static_cast<double>(MemberRecord::Phase::kFailed) : kAbsent;
    std::vector<double>& list = lists[name];
    for (const double* row : row_of) list.push_back(row != nullptr ? row[column] : if_gone);
  }
  return MemberTable(std::move(lists));
}

MemberRecord::Phase MemberTable::phase(Index member) const {
  return static_cast<MemberRecord::Phase>(lists_.at("phase").at(member));
}

Index MemberTable::batch(Index member) const {
  return static_cast<Index>(lists_.at("batch").at(member));
}

MemberRecord MemberTable::record(Index member) const {
  const auto number = [&](const char* name) { return lists_.at(name).at(member); };
  MemberRecord record{phase(member), batch(member), static_cast<Index>(number("step")),
                      number("position"), number("elapsed")};
  for (const auto& [name, list] : lists_) {
    const double value = list.at(member);
    if (std::bit_cast<std::uint64_t>(value) == kAbsentBits) continue;
    const std::string own = name.substr(name.find('.') + 1);
    if (name.starts_with("restart.")) record.restart[own] = value;
    if (name.starts_with("memory.")) record.checks.memory[own] = value;
    if (name.starts_with("last.")) record.last[own] = value;
    if (name.starts_with("worst.")) record.checks.by_name[own].worst = value;
    if (name.starts_with("threshold.")) record.checks.by_name[own].threshold = value;
  }
  return record;
}

io::Lists MemberTable::for_file() && {
  io::Lists named;
  for (auto& [name, list] : lists_) named[kPrefix + name] = std::move(list);
  return named;
}

}  // namespace quench::app
