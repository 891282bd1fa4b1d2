// Prefetches planes of arrays into a core's cache a little at a time, while the core computes on
// other planes.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/base/block.hpp"
#include "kernels/cpu/aligned.hpp"

namespace quench::cpu {

class Prefetcher {
 public:
  // Drops the rows that have not been fetched. The planes that are added next are spread over as
  // many calls of advance() as there have been since the last restart.
  void restart() {
    calls_before_ = std::max(std::exchange(calls_, 0), Index{1});
    rows_.clear();
    next_ = 0;
    bytes_ = 0;
  }

  void add(const View& view, const Block& plane) {
    for (Index y = 0; y < plane.count[1]; ++y) {
      const std::byte* const row = view.at({plane.first[0], plane.first[1] + y, plane.first[2]});
      rows_.push_back({row, row + plane.count[0] * view.element_bytes});
      bytes_ += plane.count[0] * view.element_bytes + kLineBytes;
    }
  }

  void advance() {
    constexpr int kSecondLevel = 2;
    ++calls_;
    for (Index left = bytes_ / calls_before_; left > 0 && next_ < rows_.size();
         left -= kLineBytes) {
      Row& row = rows_[next_];
      __builtin_prefetch(row.begin, 0, kSecondLevel);
      row.begin += kLineBytes;
      if (row.begin >= row.end) ++next_;
    }
  }

 private:
  static constexpr auto kLineBytes = static_cast<Index>(kCacheLine);
  struct Row {
    const std::byte* begin;
    const std::byte* end;
  };

  std::vector<Row> rows_;
  std::size_t next_ = 0;
  Index bytes_ = 0;
  Index calls_ = 0;
  Index calls_before_ = 1;
};

}  // namespace quench::cpu
