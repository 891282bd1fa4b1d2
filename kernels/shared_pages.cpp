#include "kernels/shared_pages.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>
#include <sstream>
#include <system_error>

namespace quench {
namespace {

// What a handle holds. In another container the path may lead to another process's file, which the
// random name tells apart.
struct PagesHandle {
  std::string path;
  std::string name;
  Index bytes = 0;

  explicit PagesHandle(const std::string& text) {
    std::istringstream(text) >> path >> name >> bytes;
  }
};

// The buffer owns the descriptor, which keeps the file's path alive.
Buffer map_whole_file(int file, Index bytes) {
  void* const data = file < 0 || ftruncate(file, bytes) != 0
                         ? MAP_FAILED
                         : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (data == MAP_FAILED) {
    const int cause = errno;
    if (file >= 0) close(file);
    throw std::system_error(cause, std::generic_category(), "sharing host memory");
  }
  return {static_cast<std::byte*>(data), [=](std::byte* pages) {
            munmap(pages, bytes);
            close(file);
          }};
}

}  // namespace

SharedBuffer make_shared_pages(Index bytes) {
  bytes = std::max(bytes, Index{1});
  std::random_device entropy;
  const std::string name = fmt::format("quench-{:08x}{:08x}", entropy(), entropy());
  const int file = memfd_create(name.c_str(), MFD_CLOEXEC);
  return {map_whole_file(file, bytes),
          fmt::format("/proc/{}/fd/{} {} {}", getpid(), file, name, bytes)};
}

Buffer open_shared_pages(const std::string& handle) {
  const PagesHandle pages(handle);
  if (std::filesystem::read_symlink(pages.path).string().find(pages.name) == std::string::npos)
    throw std::runtime_error("the ranks cannot see each other's processes");
  return map_whole_file(open(pages.path.c_str(), O_RDWR | O_CLOEXEC), pages.bytes);
}

Index bytes_of_shared_pages(const std::string& handle) { return PagesHandle(handle).bytes; }

}  // namespace quench
