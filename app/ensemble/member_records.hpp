// What is known of a member apart from its fields, and the table in which a state or a checkpoint
// keeps that for all members.
#pragma once

#include "io/file/ensemble.hpp"
#include "io/file/file_metadata.hpp"
#include "io/file/summary.hpp"
#include "solvers/comm/communicator.hpp"

namespace quench::app {

struct MemberRecord {
  // The values are part of the file format.
  enum class Phase : std::uint8_t { kWaiting, kStepping, kEnded, kFailed };

  Phase phase = Phase::kWaiting;  // in the current stage
  Index batch = 0;                // the first of the members that take the same steps
  Index step = 0;
  double position = 0;
  double elapsed = 0;
  Numbers restart{};
  io::CheckRecord checks{};
  DiagnosticsRow last{};
};

// The representatives that one rank computes.
using MemberRecords = std::map<Index, MemberRecord>;

// The table has a list for each number of a record, with an entry for each member.
class MemberTable {
 public:
  // The start of those lists' names in a file.
  static constexpr const char* kPrefix = "member.";

  explicit MemberTable(io::Lists lists) : lists_(std::move(lists)) {}
  // Collective. Only the root gets the table. A member whose representative no rank has must have
  // failed in an earlier stage.
  static MemberTable gather(const Communicator& ranks, const MemberRecords& records,
                            const io::Ensemble& ensemble, std::size_t stage);

  [[nodiscard]] MemberRecord::Phase phase(Index member) const;
  [[nodiscard]] Index batch(Index member) const;
  [[nodiscard]] MemberRecord record(Index member) const;
  [[nodiscard]] io::Lists for_file() &&;

 private:
  io::Lists lists_;
};

}  // namespace quench::app
