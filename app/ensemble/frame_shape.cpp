#include "app/ensemble/frame_shape.hpp"

namespace quench::app {

FrameShape::FrameShape(const io::Deck& deck, const Problem& problem, std::size_t stage,
                       Index series)
    : grid{problem.grid(stage), deck.output.stride},
      holds_members(deck.ensemble.value().frames_hold_members && series != FrameKey::kSolidMask),
      layers(holds_members ? deck.ensemble->members() : deck.ensemble->combinations()) {
  const Stage& own = problem.stages[stage];
  const NamedFormula mask{kSolidMaskDataset, {select(own.solid_mask, Expr(1), 0), ""}};
  if (series == FrameKey::kSolidMask) {
    if (own.has_solid_mask_file()) fields = {mask};
  } else if (!problem.has_frames(stage)) {
    return;
  } else if (series == FrameKey::kSnapshots) {
    fields = own.observables.snapshot_fields;
    interval = own.snapshot_every;
  } else {
    const OutputView& view = own.observables.views.at(series);
    grid = {view.grid_of(own.grid), 1, view.axes};
    fields = view.fields;
    if (!view.is_sum && !own.solid_mask.is_constant() &&
        std::ranges::count(fields, mask.name, &NamedFormula::name) == 0)
      fields.push_back(mask);
    interval = view.every;
  }
}

double FrameShape::values() const {
  double all = 0;
  for (const NamedFormula& field : fields) all += static_cast<double>(values_of(field));
  return all * static_cast<double>(layers);
}

}  // namespace quench::app
