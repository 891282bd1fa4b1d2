// The time over which one factor of a split step acts, in pieces. Each piece takes the coefficients
// at its own middle, which keeps the order across a switch.
#pragma once

#include "solvers/gpe/core/model.hpp"

namespace quench::gpe {

struct TimeSpan {
  struct Piece {
    Expr duration;  // may be negative
    Expr middle;    // the time from the clock's to the piece's middle
  };

  std::vector<Piece> pieces{};

  [[nodiscard]] Expr duration() const {
    Expr sum = 0;
    for (const Piece& piece : pieces) sum = sum + piece.duration;
    return sum;
  }

  [[nodiscard]] TimeSpan joined(const TimeSpan& later) const {
    TimeSpan both = *this;
    both.pieces.insert(both.pieces.end(), later.pieces.begin(), later.pieces.end());
    return both;
  }

  [[nodiscard]] TimeSpan reversed() const {
    TimeSpan back = *this;
    for (Piece& piece : back.pieces) piece.duration = -piece.duration;
    return back;
  }

  // The integral of `factor` times `rate` over the span.
  [[nodiscard]] Expr integral(const Expr& rate, const Expr& factor = 1) const {
    if (!rate.uses().scalars) return factor * duration() * rate;
    Expr sum = 0;
    for (const auto& [duration, middle] : pieces)
      sum = sum + factor * duration * delayed(rate, middle);
    return sum;
  }

  [[nodiscard]] Expr mean(const Expr& rate) const {
    return rate.uses().scalars ? integral(rate, 1 / duration()) : rate;
  }
};

}  // namespace quench::gpe
