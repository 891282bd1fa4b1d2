// The grid and the fields of a frame of an ensemble, which all members share.
#pragma once

#include <ranges>

#include "app/ensemble/pending_output.hpp"
#include "io/deck/deck.hpp"

namespace quench::app {

struct FrameShape {
  // `series` is that of a FrameKey. A series that the stage does not write has no fields.
  FrameShape(const io::Deck& deck, const Problem& problem, std::size_t stage, Index series);

  io::OutputGrid grid;
  std::vector<NamedFormula> fields;
  std::optional<double> interval;
  bool holds_members;  // or else a mean for each combination
  Index layers;

  [[nodiscard]] Index values_of(const NamedFormula& field) const {
    return ArrayType{field.formula.value.complex}.bytes(grid.points()) / Index{sizeof(double)};
  }
  // The numbers in all layers of one frame.
  [[nodiscard]] double values() const;
};

// The series of a stage: its solid mask, its snapshots and its views.
inline auto series_of(const Stage& stage) {
  return std::views::iota(FrameKey::kSolidMask, std::ssize(stage.observables.views));
}

}  // namespace quench::app
