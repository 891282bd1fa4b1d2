#include "kernels/backend.hpp"

#include <algorithm>

#include "kernels/library_sweep.hpp"

namespace quench {

Buffer Backend::allocate(Index bytes) {
  Buffer buffer = allocate_uncounted(bytes);
  held_bytes_ += bytes;
  peak_bytes_ = std::max(peak_bytes_, held_bytes_);
  auto release = [this, bytes, free = buffer.get_deleter()](std::byte* data) {
    free(data);
    held_bytes_ -= bytes;
  };
  return {buffer.release(), std::move(release)};
}

std::unique_ptr<Operation> Backend::prepare(const SweepSpec& spec) {
  return fuses(spec) ? prepare_fused(spec) : make_library_sweep(*this, spec);
}

Index Backend::working_bytes(const SweepSpec& spec) const {
  return fuses(spec) ? fused_working_bytes(spec) : library_scratch_bytes(spec);
}

std::byte* Backend::scratch(Index bytes) {
  if (bytes > scratch_bytes_) {
    synchronize();
    scratch_.reset();
    scratch_ = allocate(bytes);
    scratch_bytes_ = bytes;
  }
  return scratch_.get();
}

std::unique_ptr<Operation> prepare_copy(Backend& backend, const ArrayType& to,
                                        const ArrayType& from) {
  return backend.prepare(
      PointwiseSpec{from.precision, {to, from}, {{0, formula::Value::load(1, from)}}});
}

}  // namespace quench
