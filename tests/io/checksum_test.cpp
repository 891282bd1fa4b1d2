#include "io/file/checksum.hpp"

#include <gtest/gtest.h>

#include <random>

namespace quench::io {
namespace {

std::vector<std::byte> random_bytes(std::mt19937& engine) {
  std::vector<std::byte> bytes(1 + engine() % 300);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(engine());
  return bytes;
}

TEST(Checksum, DoesNotDependOnTheSplit) {
  std::mt19937 engine(11);
  for (int trial = 0; trial < 200; ++trial) {
    const std::vector<std::byte> bytes = random_bytes(engine);
    const Index offset = (Index{1} << 33) + static_cast<Index>(engine() % 100);
    const std::size_t cut = engine() % bytes.size();
    EXPECT_EQ(checksum_of(std::span(bytes).first(cut), offset) +
                  checksum_of(std::span(bytes).subspan(cut), offset + static_cast<Index>(cut)),
              checksum_of(bytes, offset));
  }
}

TEST(Checksum, ShowsEveryFlippedBitAndAShift) {
  std::mt19937 engine(12);
  std::vector<std::byte> bytes = random_bytes(engine);
  const Checksum intact = checksum_of(bytes, kChecksumHeaderBytes);
  for (std::byte& byte : bytes) {
    for (int bit = 0; bit < 8; ++bit) {
      byte ^= std::byte{1} << bit;
      EXPECT_NE(checksum_of(bytes, kChecksumHeaderBytes), intact);
      byte ^= std::byte{1} << bit;
    }
  }
  EXPECT_NE(checksum_of(bytes, kChecksumHeaderBytes + 8), intact);
}

}  // namespace
}  // namespace quench::io
