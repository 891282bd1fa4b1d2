#include "solvers/domain/domain.hpp"

#include <algorithm>

namespace quench {
namespace {

// A transpose needs a field to write into.
int with_spare(const Decomposition& split, int count) {
  return count + (split.transposes() ? 1 : 0);
}

}  // namespace

Domain::Domain(Backend& backend, Communicator ranks, const Grid& grid, const Decomposition& split,
               const ArrayType& field_type)
    : backend_(backend),
      ranks_(std::move(ranks)),
      grid_(grid),
      field_type_(field_type),
      split_(split) {
  if (split_.ranks() != ranks_.size()) throw std::logic_error("a domain has no idle ranks");
  if (split_.transposes()) transposer_.emplace(backend, ranks_, split_, field_type);
}

PointwiseSpec Domain::pointwise(Precision arithmetic) const {
  return {arithmetic, std::vector(kFieldSlots, field_type_)};
}

SweepSpec Domain::sweep(int axis, Basis basis) const {
  SweepSpec spec;
  spec.axis = axis;
  spec.length = grid_.points[axis];
  spec.lines = grid_.whole().points() / spec.length / split_.ranks();
  spec.basis = basis;
  spec.arithmetic = field_type_.precision;
  spec.arrays.assign(kFieldSlots, field_type_);
  return spec;
}

Index Domain::bytes_for_fields(const Decomposition& split, const ArrayType& type, int count) {
  return with_spare(split, count) * split.bytes(type);
}

void Domain::reserve_fields(int count) {
  count = with_spare(split_, count);
  while (std::ssize(pool_) > count && !unused_.empty()) {
    std::erase_if(pool_, [&](const Buffer& buffer) { return buffer.get() == unused_.back(); });
    unused_.pop_back();
  }
  while (std::ssize(pool_) < count) {
    pool_.push_back(backend_.allocate(split_.bytes(field_type_)));
    unused_.push_back(pool_.back().get());
  }
}

Field Domain::make_field() {
  if (unused_.empty()) throw std::logic_error("more fields are in use than were reserved");
  Field field{{unused_.back(), [this](std::byte* memory) { unused_.push_back(memory); }}};
  unused_.pop_back();
  return field;
}

View Domain::view(const Field& field) const {
  return box(field.layout).view(field.memory.get(), field_type_);
}

void Domain::arrange(Field& field, Layout layout) {
  if (transposer_ && field.layout != layout) {
    Field turned = make_field();
    transposer_->run(field.memory.get(), field.layout, turned.memory.get());
    std::swap(field.memory, turned.memory);
  }
  field.layout = layout;
}

std::span<std::byte> Domain::staging() {
  constexpr Index kMostBytes = Index{8} << 20;
  const Index bytes = std::min(kMostBytes, split_.bytes(ArrayType{}));
  if (!staging_) staging_ = backend_.allocate_host(bytes);
  return {staging_.get(), static_cast<std::size_t>(bytes)};
}

std::vector<Block> pieces_of(const Block& block, Index most_points) {
  if (block.points() == 0) return {};
  std::vector<Block> pieces{block};
  for (int axis = kAxes - 1; pieces.front().points() > most_points; --axis) {
    const Index layer = pieces.front().points() / block.count[axis];
    const Index layers = std::max(most_points / layer, Index{1});
    std::vector<Block> smaller;
    for (const Block& piece : pieces) {
      for (Index begin = 0; begin < block.count[axis]; begin += layers) {
        smaller.push_back(piece.slice(axis, begin, std::min(layers, block.count[axis] - begin)));
      }
    }
    pieces = std::move(smaller);
  }
  return pieces;
}

}  // namespace quench
