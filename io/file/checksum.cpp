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

std::string header_opening(RestartFileKind kind, Index file_bytes) {
  return fmt::format("Quench {}, {} bytes, checksum ",
                     kind == RestartFileKind::kState ? "state" : "checkpoint", file_bytes);
}

std::string checksum_header(RestartFileKind kind, Index file_bytes, Checksum checksum) {
  std::string text = fmt::format("{}{:016x}\n", header_opening(kind, file_bytes), checksum);
  text.resize(kChecksumHeaderBytes);
  return text;
}

}  // namespace

Checksum checksum_of(std::span<const std::byte> bytes, Index offset) {
  Checksum sum = 0;
  const Index end = offset + std::ssize(bytes);
  for (Index position = offset; position < end;) {
    const std::byte* const data = &bytes[position - offset];
    if (position % kWordBytes != 0 || end - position < kWordBytes) {
      sum += (static_cast<Checksum>(*data) << (8 * (position % kWordBytes))) *
             weight_of(position / kWordBytes);
      ++position;
      continue;
    }
    const Index words = (end - position) / kWordBytes;
    for (Index i = 0; i < words; ++i) {
      std::uint32_t word = 0;
      std::memcpy(&word, data + i * kWordBytes, kWordBytes);
      sum += word * weight_of(position / kWordBytes + i);
    }
    position += words * kWordBytes;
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

void write_checksum_header(const std::filesystem::path& path, RestartFileKind kind,
                           Checksum checksum) {
  File file(path, File::Mode::kUpdate);
  const std::string text = checksum_header(kind, file.size(), checksum);
  file.write_at(0, std::as_bytes(std::span(text)));
  file.sync();
}

std::string find_damage(const Communicator& ranks, const std::filesystem::path& path,
                        RestartFileKind kind) {
  constexpr std::string_view kHdf5Signature = "\x89HDF\r\n\x1a\n";
  std::vector<Index> bytes{0};
  std::string found;
  ranks.on_root([&] {
    const File file(path, File::Mode::kRead);
    bytes.front() = file.size();
    found.resize(std::min(bytes.front(), kChecksumHeaderBytes));
    file.read_at(0, std::as_writable_bytes(std::span(found)));
  });
  found = ranks.broadcast(found);
  const Index size = ranks.broadcast(bytes).front();
  // A state of format 1 has no header.
  if (kind == RestartFileKind::kState && found.starts_with(kHdf5Signature)) return "";
  if (!found.starts_with(header_opening(kind, size)))
    return "it is cut short, or its first line does not give its size";
  const bool matches =
      found == checksum_header(kind, size, checksum_of(ranks, path, kChecksumHeaderBytes));
  return matches ? "" : "its checksum does not match";
}

}  // namespace quench::io
