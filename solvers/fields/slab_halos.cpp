#include "solvers/fields/slab_halos.hpp"

#include <utility>

namespace quench {
namespace {

constexpr HaloState kFilledPadding{.filled_by = -1, .depth = 1};

}  // namespace

SlabHalos::SlabHalos(const Mesh& mesh, const Transport& transport, const FieldPool& pool)
    : mesh_(mesh),
      transport_(transport),
      pool_(pool),
      padding_(mesh.split().padding().value()),
      type_{kComplex, mesh.precision()},
      exchange_(transport, type_,
                BoxExchange::chunk_points(transport, type_, layers(0, false).count, 0)),
      clear_(transport.backend().prepare(
          PointwiseSpec{type_.precision, {type_}, {{0, Value(0, 0)}}, {}, "clear_padding"})) {
  if (padding_.is_periodic) return;
  negate_ = transport.backend().prepare(PointwiseSpec{
      type_.precision, {type_, type_}, {{0, -Value::load(1, type_)}}, {}, "mirror_at_wall"});
}

Block SlabHalos::layers(int side, bool is_beyond) const {
  const Block& own = mesh_.block();
  const Index face = side == 0 ? 0 : own.count[padding_.axis];
  return own.slice(padding_.axis, (side == 0) == is_beyond ? face - padding_.depth : face,
                   padding_.depth);
}

Block SlabHalos::interior() const {
  const Block& own = mesh_.block();
  return own.slice(padding_.axis, padding_.depth,
                   std::max(own.count[padding_.axis] - 2 * padding_.depth, Index{0}));
}

std::vector<Block> SlabHalos::edges() const {
  if (interior().points() == 0) return {mesh_.block()};
  return {layers(0, false), layers(1, false)};
}

// The round that sends this rank's edge on one side, and receives its halo on the other.
BoxExchange::Round SlabHalos::round_towards(int side, const Field& field) const {
  const Decomposition& split = mesh_.split();
  const auto place = [&](const Block& part) { return field.view().narrowed(mesh_.block(), part); };
  const int rank = transport_.ranks().rank();
  BoxExchange::Round round;
  if (const std::optional<int> receiver = split.slab_beside(rank, side)) {
    round.outgoing = {*receiver, layers(side, false), place(layers(side, false))};
    if (transport_.is_direct(*receiver)) {
      const PaddedBox theirs = split.box(Layout::kPrimary, *receiver);
      round.outgoing.landing =
          theirs.view(pool_.buffer_of(field).of(*receiver), type_)
              .shifted(padding_.axis, side == 0 ? theirs.count[padding_.axis] : -padding_.depth);
    }
  }
  if (const std::optional<int> sender = split.slab_beside(rank, 1 - side))
    round.incoming = {*sender, layers(1 - side, true), place(layers(1 - side, true))};
  return round;
}

// Clears the padding beyond the halo, where the last sweep has left values that could grow from
// step to step. At a wall, it also fills the halo.
void SlabHalos::fill_locally(int side, const View& array) {
  const int axis = padding_.axis;
  const auto place = [&](const Block& part) { return array.narrowed(mesh_.block(), part); };
  const Block halo = layers(side, true);
  const Block line = mesh_.padded_block();
  const Index start = halo.first[axis] - line.first[axis];
  const Index end = start + padding_.depth;
  const Block spare =
      side == 0 ? line.slice(axis, 0, start) : line.slice(axis, end, line.count[axis] - end);
  if (spare.points() > 0) clear_->run({spare, std::array{place(spare)}, {}});
  if (mesh_.split().slab_beside(transport_.ranks().rank(), side)) return;
  const View mirrored =
      place(layers(side, false)).shifted(axis, padding_.depth - 1).strided(axis, -1);
  negate_->run({halo, std::array{place(halo), mirrored}, {}});
}

void SlabHalos::start(FieldSet fields) {
  filling_ = std::move(fields);
  std::vector<BoxExchange::Round> rounds;
  for (const Field* field : filling_) {
    for (const int side : {0, 1}) rounds.push_back(round_towards(side, *field));
  }
  exchange_.start(std::move(rounds));
  for (const Field* field : filling_) {
    for (const int side : {0, 1}) fill_locally(side, field->view());
  }
}

void SlabHalos::finish() {
  exchange_.finish();
  for (Field* field : std::exchange(filling_, {})) field->note_halos(kFilledPadding);
}

void SlabHalos::fill(FieldSet fields) {
  std::erase_if(fields, [](const Field* field) { return field->has_halos(kFilledPadding); });
  if (fields.empty()) return;
  start(std::move(fields));
  finish();
}

}  // namespace quench
