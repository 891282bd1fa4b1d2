// An HDF5 filter that decompresses LZF. h5py offers that compression, but HDF5 itself lacks it.
#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "io/hdf5/handle.hpp"

namespace quench::io::hdf5 {
namespace {

// Decompresses LZF, and returns the number of bytes written, or 0 for damaged input. Each run opens
// with a control byte. If its top three bits are 0, the other five count the literal bytes that
// follow. Otherwise the three begin the length of a back-reference, and the five its distance.
std::size_t expand_runs(std::span<unsigned char> out, std::span<const unsigned char> in) {
  constexpr std::size_t kLengthGoesOn = 7;
  std::size_t read = 0;
  std::size_t written = 0;
  while (read < in.size()) {
    std::size_t length = in[read] >> 5U;
    const std::size_t rest = in[read++] & 0x1FU;
    if (length == 0) {
      if (rest >= std::min(in.size() - read, out.size() - written)) return 0;
      for (std::size_t i = 0; i <= rest; ++i) out[written++] = in[read++];
      continue;
    }
    if (length == kLengthGoesOn && read < in.size()) length += in[read++];
    if (read == in.size()) return 0;
    const std::size_t distance = (rest << 8U) + in[read++] + 1;
    if (distance > written || length + 2 > out.size() - written) return 0;
    for (std::size_t i = 0; i < length + 2; ++i, ++written) out[written] = out[written - distance];
  }
  return written;
}

// The filter's callback. settings[2] is the size of an uncompressed chunk. Returns the chunk's new
// size, or 0 on failure.
std::size_t expand_chunk(unsigned /*flags*/, std::size_t count, const unsigned* settings,
                         std::size_t bytes, std::size_t* room, void** chunk) {
  constexpr std::size_t kAddedByOtherFilters = 1024;
  if (count < 3) return 0;
  const std::size_t most = settings[2] + kAddedByOtherFilters;
  std::unique_ptr<void, herr_t (*)(void*)> whole(H5allocate_memory(most, true), H5free_memory);
  if (!whole) return 0;
  const std::size_t written = expand_runs({static_cast<unsigned char*>(whole.get()), most},
                                          {static_cast<const unsigned char*>(*chunk), bytes});
  if (written == 0) return 0;
  H5free_memory(std::exchange(*chunk, whole.release()));
  *room = most;
  return written;
}

}  // namespace

void register_lzf_filter() {
  constexpr H5Z_filter_t kLzf = 32000;
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, kLzf, 0, 1, "lzf", nullptr, nullptr, expand_chunk};
  check(H5Zregister(&filter), "to take a filter");
}

}  // namespace quench::io::hdf5
