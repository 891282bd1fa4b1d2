#include "solvers/fields/domain.hpp"

#include <algorithm>

namespace quench {
namespace {

// A transpose needs a field to write into.
int with_spare(const Decomposition& split, int count) {
  return count + (split.transposes() ? 1 : 0);
}

}  // namespace

std::vector<Field*> pointers(std::vector<Field>& fields) {
  std::vector<Field*> all;
  all.reserve(fields.size());
  for (Field& field : fields) all.push_back(&field);
  return all;
}

Domain::Domain(Backend& backend, Communicator ranks, const Grid& grid, const Decomposition& split,
               const ArrayType& field_type, const TransportOptions& transport)
    : backend_(backend),
      ranks_(std::move(ranks)),
      grid_(grid),
      field_type_(field_type),
      split_(split),
      transport_(backend, ranks_, transport) {
  if (split_.ranks() != ranks_.size()) throw std::logic_error("a domain has no idle ranks");
  if (split_.transposes()) transposer_.emplace(transport_, split_, field_type);
}

PointwiseSpec Domain::pointwise(Precision arithmetic) const {
  return {arithmetic, std::vector(kFieldSlots, field_type_)};
}

SweepSpec Domain::sweep(int axis, Basis basis) const {
  SweepSpec spec;
  spec.axis = axis;
  spec.length = grid_.points[axis];
  spec.lines = grid_.whole().points() / spec.length / split_.ranks();
  spec.breadth = grid_.points[other_axes(axis)[0]];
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
  next_is_idle_ = false;
  while (std::ssize(pool_) > count && !unused_.empty()) {
    std::erase_if(pool_, [&](const auto& buffer) { return buffer.get() == unused_.back(); });
    unused_.pop_back();
  }
  const Index bytes = split_.bytes(field_type_);
  while (std::ssize(pool_) < count) {
    pool_.push_back(transposer_ ? transport_.make_peer_buffer(bytes)
                                : std::make_unique<PeerBuffer>(backend_.allocate(bytes)));
    unused_.push_back(pool_.back().get());
  }
}

PeerBuffer& Domain::next_buffer() const {
  if (unused_.empty()) throw std::logic_error("more fields are in use than were reserved");
  return *unused_.back();
}

Field Domain::make_field() {
  PeerBuffer* const buffer = &next_buffer();
  unused_.pop_back();
  next_is_idle_ = false;
  return {{buffer->data(), [this, buffer](std::byte* /*memory*/) {
             unused_.push_back(buffer);
             next_is_idle_ = false;
           }}};
}

std::vector<Field> Domain::make_fields(int count) {
  std::vector<Field> fields;
  fields.reserve(count);
  while (std::ssize(fields) < count) fields.push_back(make_field());
  return fields;
}

View Domain::view(const Field& field) const {
  return box(field.layout).view(field.memory.get(), field_type_);
}

void Domain::ensure_layout(Field& field, Layout layout) {
  if (transposer_ && field.layout != layout) transpose(field, copy_of(field));
  field.layout = layout;
}

void Domain::transpose(Field& field, const Transposer::Source& source) {
  if (!next_is_idle_) transport_.sync_node();
  const PeerBuffer& target = next_buffer();
  Field turned = make_field();
  transposer_->run(source, field.layout, target);
  turned.layout = other(field.layout);
  field = std::move(turned);
  next_is_idle_ = true;
}

std::vector<double> Domain::reduce_once(std::span<const Reduction> reductions,
                                        const Launch& launch) {
  std::vector<double> totals;
  for (const PointwiseSpec& batch : in_batches(pointwise(), reductions)) {
    const std::unique_ptr<Operation> operation = backend_.prepare(batch);
    operation->run(launch);
    std::ranges::copy(ranks_.allreduce(operation->results(), ops_of(batch.reductions)),
                      std::back_inserter(totals));
  }
  return totals;
}

std::span<std::byte> Domain::staging() {
  const Index bytes = std::min(transport_.chunk_bytes(), split_.bytes(ArrayType{}));
  if (!staging_) staging_ = backend_.allocate_host(bytes);
  return {staging_.get(), static_cast<std::size_t>(bytes)};
}

}  // namespace quench
