#include "io/files.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace quench::io {

TextFile::TextFile(std::filesystem::path path, const char* mode)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), mode)) {
  check(file_ != nullptr);
}

void TextFile::check(bool succeeded) const {
  if (!succeeded)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

void TextFile::write(std::string_view text) {
  check(std::fwrite(text.data(), 1, text.size(), file_.get()) == text.size() &&
        std::fflush(file_.get()) == 0);
}

long TextFile::position() const {
  const long position = std::ftell(file_.get());
  check(position >= 0);
  return position;
}

void TextFile::cut_back(long position) {
  check(ftruncate(fileno(file_.get()), position) == 0 &&
        std::fseek(file_.get(), position, SEEK_SET) == 0);
}

// Some cluster file systems have no locks; there nobody holds one.
bool TextFile::try_lock() {
  return flock(fileno(file_.get()), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

std::filesystem::path draft_of(const std::filesystem::path& path) {
  return path.string() + std::string(kDraftSuffix);
}

void write_whole(const std::filesystem::path& path, std::string_view text) {
  TextFile(draft_of(path)).write(text);
  std::filesystem::rename(draft_of(path), path);
}

}  // namespace quench::io
