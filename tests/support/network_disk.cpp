// A library to preload into the program. It imitates a network file system: flock and fallocate
// fail, and a write to a file whose name contains $LOST_FILE fails only when the file is closed.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" int flock(int /*file*/, int /*operation*/) {
  errno = ENOLCK;
  return -1;
}

extern "C" int fallocate(int /*file*/, int /*mode*/, off_t /*offset*/, off_t /*length*/) {
  errno = EINVAL;
  return -1;
}

extern "C" int close(int file) {
  std::array<char, 4096> name{};
  const char* const lost = std::getenv("LOST_FILE");
  const std::string link = "/proc/self/fd/" + std::to_string(file);
  const bool is_lost = lost != nullptr &&
                       readlink(link.c_str(), name.data(), name.size() - 1) > 0 &&
                       std::strstr(name.data(), lost) != nullptr;
  const auto result = static_cast<int>(syscall(SYS_close, file));
  if (!is_lost) return result;
  errno = EDQUOT;
  return -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
