#include "solvers/fields/field_pool.hpp"

#include <algorithm>
#include <stdexcept>

namespace quench {

namespace {

// A transpose needs a spare field of the same type to write into.
int with_spare(const Mesh& mesh, int count) {
  return count + (count > 0 && mesh.split().transposes() ? 1 : 0);
}

}  // namespace

Index FieldPool::bytes_for(const Mesh& mesh, FieldCount count) {
  return with_spare(mesh, count.real) * mesh.field_bytes(kReal) +
         with_spare(mesh, count.complex) * mesh.field_bytes(kComplex);
}

void FieldPool::reserve(FieldCount count) {
  idle_ = nullptr;
  for (const bool complex : {kReal, kComplex}) {
    Buffers& buffers = buffers_[complex ? 1 : 0];
    while (std::ssize(buffers.all) > with_spare(mesh_, count[complex]) && !buffers.unused.empty()) {
      std::erase_if(buffers.all,
                    [&](const auto& one) { return one.get() == buffers.unused.back(); });
      buffers.unused.pop_back();
    }
  }
  for (const bool complex : {kReal, kComplex}) {
    auto& [all, unused] = buffers_[complex ? 1 : 0];
    const Index bytes = mesh_.field_bytes(complex);
    while (std::ssize(all) < with_spare(mesh_, count[complex])) {
      all.push_back(mesh_.split().transposes()
                        ? make_peer_buffer(transport_.direct_peers(), bytes)
                        : std::make_unique<PeerBuffer>(transport_.backend().allocate(bytes)));
      unused.push_back(all.back().get());
    }
  }
}

const PeerBuffer& FieldPool::next(bool complex) const {
  const std::vector<PeerBuffer*>& unused = buffers_[complex ? 1 : 0].unused;
  if (unused.empty()) throw std::logic_error("more fields are in use than were reserved");
  return *unused.back();
}

const PeerBuffer& FieldPool::buffer_of(const Field& field) const {
  const auto& all = buffers_[field.is_complex() ? 1 : 0].all;
  const auto found = std::ranges::find(all, field.memory(), &PeerBuffer::own);
  if (found == all.end()) throw std::logic_error("a field is not from this pool");
  return **found;
}

Field FieldPool::take(bool complex) {
  if (next_is_idle(complex)) idle_ = nullptr;
  std::vector<PeerBuffer*>& unused = buffers_[complex ? 1 : 0].unused;
  PeerBuffer* const buffer = unused.back();
  unused.pop_back();
  const ArrayType type{complex, mesh_.precision()};
  const auto view = [&](Layout layout) {
    return mesh_.box(layout).view(buffer->own(), type, mesh_.members());
  };
  return {{buffer->own(), [&unused, buffer](std::byte* /*memory*/) { unused.push_back(buffer); }},
          type,
          {view(Layout::kPrimary), view(Layout::kTransposed)}};
}

}  // namespace quench
