#include "app/ensemble/parked_fields.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/hdf5/field_layout.hpp"
#include "solvers/mesh/chunks.hpp"

namespace quench::app {
namespace {

constexpr Index kPointsAtOnce = Index{1} << 19;

std::filesystem::path emptied(const std::filesystem::path& path) {
  io::File(path, io::File::Mode::kAppend).truncate(0);
  return path;
}

template <class Real>
std::complex<double>* widen(const std::byte* bytes, bool complex, Index count,
                            std::complex<double>* values) {
  const auto* next = reinterpret_cast<const Real*>(bytes);
  for (Index i = 0; i < count; ++i, next += complex ? 2 : 1)
    *values++ = {next[0], complex ? next[1] : 0};
  return values;
}

}  // namespace

ParkedFields::ParkedFields(const std::filesystem::path& path, const Grid& grid)
    : grid_{grid},
      writer_(emptied(path), io::File::Mode::kUpdate),
      reader_(path, io::File::Mode::kRead) {
  remove(path);
}

Index ParkedFields::reserve(Index member, const std::string& name, const ArrayType& type) {
  if (types_.try_emplace(name, type).first->second != type)
    throw std::logic_error("members differ in the type of " + name);
  const auto [start, is_new] = starts_.try_emplace({member, name}, size_);
  if (is_new) size_ += type.bytes(grid_.points());
  return start->second;
}

void ParkedFields::store(std::span<const Index> members, const ArraySource& source,
                         std::byte* staging) {
  for (const Block& piece : source.pieces) {
    source.fetch(piece, staging);
    for (const std::byte* values = staging; const Index member : members) {
      io::for_each_extent(grid_, reserve(member, source.name, source.type), source.type, piece,
                          values,
                          [&](Index offset, auto bytes) { writer_.write_at(offset, bytes); });
      values += source.type.bytes(piece.count);
    }
  }
}

void ParkedFields::store(Index member, const io::LayeredFile& file, const std::string& name) {
  const io::LayeredFile::Array& array = file.arrays().at(name);
  const Index start = reserve(member, name, array.type);
  std::vector<std::byte> bytes;
  for (Index done = 0; done < array.layer_bytes; done += std::ssize(bytes)) {
    bytes.resize(std::min(array.layer_bytes - done, kPointsAtOnce * array.type.element_bytes()));
    file.read(array, member, done, bytes);
    writer_.write_at(start + done, bytes);
  }
}

void ParkedFields::read(Index start, const ArrayType& type, const Block& piece,
                        std::byte* values) const {
  io::for_each_extent(grid_, start, type, piece, values, [&](Index offset, auto extent) {
    reader_.read_at(offset, {values + (extent.data() - values), extent.size()});
  });
}

ArrayFile ParkedFields::array(std::vector<Index> members, const std::string& name) const {
  if (!types_.contains(name))
    throw std::runtime_error(
        fmt::format("the run has not kept {}, which the deck now needs", name));
  const auto reader = [this, members = std::move(members), name](const Block& block,
                                                                 std::complex<double>* values) {
    const ArrayType& type = types_.at(name);
    const auto widened = type.precision == Precision::kDouble ? widen<double> : widen<float>;
    std::vector<std::byte> bytes(type.bytes(block.count));
    for (const Index member : members) {
      read(starts_.at({member, name}), type, block, bytes.data());
      values = widened(bytes.data(), type.complex, block.points(), values);
    }
  };
  return {.origin = name,
          .open = [reader]() -> ArrayFile::Reader { return reader; },
          .has_members = true};
}

ArraySource ParkedFields::layer(std::optional<Index> member, const std::string& name,
                                const ArrayType& type) const {
  const auto start = member ? starts_.find({*member, name}) : starts_.end();
  const auto fetch = [this, start, type](const Block& piece, std::byte* values) {
    if (start != starts_.end()) {
      read(start->second, type, piece, values);
    } else {  // All ones are a NaN in either precision.
      std::fill_n(values, type.bytes(piece.count), std::byte{0xff});
    }
  };
  return {name, type, chunks_of(grid_.grid.whole(), kPointsAtOnce), fetch};
}

}  // namespace quench::app
