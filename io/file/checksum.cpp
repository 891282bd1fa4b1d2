#include "io/file/checksum.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

namespace quench::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr Index kWordBytes = 4;

Checksum weight_of(Index word) {
  constexpr Checksum kGoldenRatio = 0x9E3779B97F4A7C15;
  const Checksum spread = static_cast<Checksum>(word) * kGoldenRatio;
  return (spread ^ (spread >> 29U)) | 1U;
}

std::string seal_opening(Sealed kind, Index file_bytes) {
  return fmt::format("Quench {}, {} bytes, checksum ",
                     kind == Sealed::kState ? "state" : "checkpoint", file_bytes);
}

std::string seal_of(Sealed kind, Index file_bytes, Checksum checksum) {
  std::string text = fmt::format("{}{:016x}\n", seal_opening(kind, file_bytes), checksum);
  text.resize(kSealBytes);
  return text;
}

}  // namespace

Checksum checksum_of(std::span<const std::byte> bytes, Index offset) {
  Checksum sum = 0;
  const Index end = offset + std::ssize(bytes);
  for (Index place = offset; place < end;) {
    const std::byte* const data = &bytes[place - offset];
    if (place % kWordBytes != 0 || end - place < kWordBytes) {
      sum += (static_cast<Checksum>(*data) << (8 * (place % kWordBytes))) *
             weight_of(place / kWordBytes);
      ++place;
      continue;
    }
    const Index words = (end - place) / kWordBytes;
    for (Index i = 0; i < words; ++i) {
      std::uint32_t word = 0;
      std::memcpy(&word, data + i * kWordBytes, kWordBytes);
      sum += word * weight_of(place / kWordBytes + i);
    }
    place += words * kWordBytes;
  }
  return sum;
}

Checksum checksum_of(const File& file, Index begin, Index end) {
  constexpr Index kBytesPerRead = Index{1} << 20;
  std::vector<std::byte> bytes;
  Checksum sum = 0;
  for (Index offset = begin; offset < end; offset += kBytesPerRead) {
    bytes.resize(std::min(kBytesPerRead, end - offset));
    file.read_at(offset, bytes);
    sum += checksum_of(bytes, offset);
  }
  return sum;
}

Checksum checksum_of(const Communicator& ranks, const std::filesystem::path& path, Index begin) {
  Checksum part = 0;
  ranks.run_or_fail_together([&] {
    const File file(path, File::Mode::kRead);
    const Index share = ceil_div(file.size() - begin, ranks.size());
    const Index first = begin + share * ranks.rank();
    part = checksum_of(file, first, std::min(first + share, file.size()));
  });
  return ranks.sum(part);
}

void seal(const std::filesystem::path& path, Sealed kind, Checksum checksum) {
  File file(path, File::Mode::kUpdate);
  const std::string text = seal_of(kind, file.size(), checksum);
  file.write_at(0, std::as_bytes(std::span(text)));
  file.sync();
}

std::string find_damage(const Communicator& ranks, const std::filesystem::path& path, Sealed kind) {
  constexpr std::string_view kHdf5Signature = "\x89HDF\r\n\x1a\n";
  std::vector<Index> bytes{0};
  std::string found;
  ranks.on_root([&] {
    const File file(path, File::Mode::kRead);
    bytes.front() = file.size();
    found.resize(std::min(bytes.front(), kSealBytes));
    file.read_at(0, std::as_writable_bytes(std::span(found)));
  });
  found = ranks.broadcast(found);
  const Index size = ranks.broadcast(bytes).front();
  if (kind == Sealed::kState && found.starts_with(kHdf5Signature)) return "";  // of format 1
  if (!found.starts_with(seal_opening(kind, size)))
    return "it is cut short, or its first line does not give its size";
  const bool matches = found == seal_of(kind, size, checksum_of(ranks, path, kSealBytes));
  return matches ? "" : "its checksum does not match";
}

}  // namespace quench::io
