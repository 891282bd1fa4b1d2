#include "io/checksum.hpp"

#include <fmt/core.h>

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

std::string seal_opening(Index file_bytes) {
  return fmt::format("Quench checkpoint, {} bytes, checksum ", file_bytes);
}

std::string seal_of(Index file_bytes, Checksum checksum) {
  std::string text = fmt::format("{}{:016x}\n", seal_opening(file_bytes), checksum);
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
  ranks.agree([&] {
    const File file(path, File::Mode::kRead);
    const Index share = ceil_div(file.size() - begin, ranks.size());
    const Index first = begin + share * ranks.rank();
    part = checksum_of(file, first, std::min(first + share, file.size()));
  });
  return ranks.sum(part);
}

void seal(const std::filesystem::path& path, Checksum checksum) {
  File file(path, File::Mode::kUpdate);
  const std::string text = seal_of(file.size(), checksum);
  file.write_at(0, std::as_bytes(std::span(text)));
  file.sync();
}

void check_seal(const Communicator& ranks, const std::filesystem::path& path) {
  Index bytes = 0;
  std::string found;
  ranks.on_root([&] {
    const File file(path, File::Mode::kRead);
    bytes = file.size();
    found.resize(std::min(bytes, kSealBytes));
    file.read_at(0, std::as_writable_bytes(std::span(found)));
    if (!found.starts_with(seal_opening(bytes))) {
      throw std::runtime_error("it is cut short, or its first line does not give its size");
    }
  });
  const Checksum checksum = checksum_of(ranks, path, kSealBytes);
  ranks.on_root([&] {
    if (found != seal_of(bytes, checksum)) throw std::runtime_error("its checksum does not match");
  });
}

}  // namespace quench::io
