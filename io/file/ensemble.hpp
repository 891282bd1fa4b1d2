// The members of an ensemble: how many there are, the parameters that they scan, and which of them
// are alike. Members and combinations count from 0 here, and from 1 in files and messages.
#pragma once

#include <bitset>
#include <span>
#include <string>
#include <vector>

#include "kernels/base/block.hpp"

namespace quench::io {

// The column of members.csv that numbers the members, and that of diagnostics.csv that counts them.
constexpr const char* kMemberColumn = "member";
constexpr const char* kCountColumn = "members";
// Added to a column's name, it names the standard error of that column's mean. The second suffix
// serves where the first would give the name of one of the run's own columns.
constexpr const char* kErrorSuffix = "_error";
constexpr const char* kSpareErrorSuffix = "_error_";

struct Ensemble {
  static constexpr Index kMaxMembers = 100'000;
  static constexpr std::size_t kMaxScans = 16;

  struct Scan {
    std::string name;
    std::vector<double> values;
  };

  // What the members may differ in.
  struct Variation {
    bool seed = false;
    std::bitset<kMaxScans> scans{};  // by their places in Ensemble::scans
  };

  Index count = 1;  // the members of each combination, which follow one another
  std::vector<Scan> scans{};
  bool frames_hold_members = false;
  // For each stage: what it, or any stage before it, depends on.
  std::vector<Variation> variations{};

  [[nodiscard]] Index combinations() const;
  [[nodiscard]] Index members() const { return count * combinations(); }
  [[nodiscard]] Index combination_of(Index member) const { return member / count; }
  // The value of each scanned parameter. The last one changes fastest.
  [[nodiscard]] std::vector<double> values_of(Index combination) const;
  // The first member that is the same as this one until that stage ends. Only such representatives
  // are computed.
  [[nodiscard]] Index representative(Index member, std::size_t stage) const;

  // The columns of members.csv and of diagnostics.csv after the leading ones, given a run's own.
  [[nodiscard]] std::vector<std::string> member_columns(std::span<const std::string> own) const;
  [[nodiscard]] std::vector<std::string> mean_columns(std::span<const std::string> own) const;

  [[nodiscard]] std::string describe_combination(Index combination) const;  // "g = 100, kick = 0"
  [[nodiscard]] std::string describe_member(Index member) const;            // "member 7 (g = 100)"
};

}  // namespace quench::io
