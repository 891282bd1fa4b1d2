// A library to preload into the program. It fails every large write as a broken disk would.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

namespace {

constexpr size_t kLargeBytes = 20000;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" ssize_t pwritev(int file, const iovec* parts, int count, off_t offset) {
  if (parts[0].iov_len < kLargeBytes) return syscall(SYS_pwritev, file, parts, count, offset, 0);
  errno = EIO;
  return -1;
}

extern "C" ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  const iovec part{const_cast<void*>(data), bytes};
  return pwritev(file, &part, 1, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
