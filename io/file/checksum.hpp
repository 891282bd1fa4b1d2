// A checksum of a file's bytes that ranks can add up in any split: the sum, modulo 2^64, of each
// little-endian 32-bit word times an odd number that depends on its place. A change within one word
// always shows.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "io/file/files.hpp"
#include "solvers/comm/communicator.hpp"

namespace quench::io {

using Checksum = std::uint64_t;

// The share of bytes that lie at `offset`.
Checksum checksum_of(std::span<const std::byte> bytes, Index offset);
Checksum checksum_of(const File& file, Index begin, Index end);

// Collective: of the file from `begin` on. Each rank reads a part.
Checksum checksum_of(const Communicator& ranks, const std::filesystem::path& path, Index begin);

// A sealed file starts with a block of this size, which HDF5 leaves to its user. The block is a
// line that gives the file's size and the checksum of the rest, padded with zeros.
constexpr Index kChecksumHeaderBytes = 512;

enum class RestartFileKind : std::uint8_t { kCheckpoint, kState };
void write_checksum_header(const std::filesystem::path& path, RestartFileKind kind,
                           Checksum checksum);
// Collective. Says what is wrong with the file, or nothing. It never parses the file, because HDF5
// can crash on a damaged one. A file that cannot be read is not known to be damaged: that throws.
std::string find_damage(const Communicator& ranks, const std::filesystem::path& path,
                        RestartFileKind kind);

}  // namespace quench::io
