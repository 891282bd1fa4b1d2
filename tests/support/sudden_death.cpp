// A library to preload into the program. It kills the process instead of removing the
// $FATAL_REMOVAL-th file.
#include <unistd.h>

#include <csignal>
#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's is reserved
extern "C" int remove(const char* path) noexcept {
  static long removals = 0;
  const char* const fatal = std::getenv("FATAL_REMOVAL");
  if (fatal != nullptr && ++removals == std::strtol(fatal, nullptr, 10)) std::raise(SIGKILL);
  return unlink(path) == 0 ? 0 : rmdir(path);
}
