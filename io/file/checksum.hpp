// A checksum of a file's bytes that ranks can add up in any split, and the header that stores it in
// checkpoints and states. The checksum is the sum, modulo 2^64, of each little-endian 32-bit word
// times an odd weight that depends on its offset, so a change within one word always shows.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "io/file/files.hpp"
#include "solvers/comm/communicator.hpp"

namespace quench::io {

using Checksum = std::uint64_t;

// The contribution to a file's checksum of bytes that start at `offset`.
Checksum checksum_of(std::span<const std::byte> bytes, Index offset);
// The contribution of the file's bytes from `begin` up to `end`.
Checksum checksum_of(const File& file, Index begin, Index end);

// Collective. The checksum of the file from `begin` on, of which each rank reads a share.
Checksum checksum_of(const Communicator& ranks, const std::filesystem::path& path, Index begin);

// A checkpoint or a state starts with a header of this size, in HDF5's user block. The header is
// one line that gives the file's size and the checksum of the rest, padded with zeros.
constexpr Index kChecksumHeaderBytes = 512;

enum class RestartFileKind : std::uint8_t { kCheckpoint, kState };
// Fills in the header of a file that is otherwise complete, and syncs the file.
void write_checksum_header(const std::filesystem::path& path, RestartFileKind kind,
                           Checksum checksum);
// Collective. Describes the damage to a file, or returns "" if it is intact. The file is never
// parsed, because HDF5 can crash on a damaged one. A read error throws, since it does not prove
// damage.
std::string find_damage(const Communicator& ranks, const std::filesystem::path& path,
                        RestartFileKind kind);

}  // namespace quench::io
