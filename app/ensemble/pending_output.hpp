// The rows and frames that some members have made, which wait until all have come as far.
#pragma once

#include "io/file/file_metadata.hpp"
#include "io/file/summary.hpp"
#include "solvers/comm/communicator.hpp"

namespace quench::app {

// The sum of some members' frames: the values of each field in turn, in double.
class FrameSum {
 public:
  Index members = 0;
  Index step = 0;  // the largest

  // Each sum keeps its rounding error, so the mean's bits all but never depend on the order.
  void add(std::size_t first, std::span<const double> values, double weight = 1);
  void add(const FrameSum& other);
  // NaN if there are no members.
  [[nodiscard]] double mean(std::size_t place) const;

 private:
  friend struct PendingOutput;

  std::vector<double> sums_;
  std::vector<double> errors_;
};

struct FrameKey {
  static constexpr Index kSolidMask = -2;
  static constexpr Index kSnapshots = -1;

  double time;
  Index series;  // one of the two above, or a view's place
  Index layer;   // the combination, or the member

  auto operator<=>(const FrameKey&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct PendingOutput {
  // The numbers that begin a row. The deck's columns follow, with NaN where one does not apply.
  enum RowEntry : std::uint8_t { kRepresentative, kIsInMean, kStep, kTime, kFirstColumn };

  std::vector<double> rows{};
  std::map<FrameKey, FrameSum> frames{};

  void add(PendingOutput more);
  // Collective. The root gets the output of all ranks, and the others get none.
  static PendingOutput gathered(PendingOutput own, const Communicator& ranks);

  // The form in a checkpoint.
  static constexpr const char* kPrefix = "pending.";
  [[nodiscard]] io::Lists for_file() &&;
  static PendingOutput from_file(io::Lists lists);

 private:
  [[nodiscard]] std::vector<double> flat_frames() const;
  void add_flat_frames(std::span<const double> flat);
};

}  // namespace quench::app
