#include "io/file/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

namespace quench::io {
namespace {

constexpr std::array kFlagsOfMode{O_RDONLY, O_WRONLY, O_WRONLY | O_CREAT | O_APPEND};

}  // namespace

File::File(std::filesystem::path path, Mode mode)
    : path_(std::move(path)),
      mode_(mode),
      descriptor_(open(path_.c_str(), kFlagsOfMode.at(static_cast<int>(mode)) | O_CLOEXEC, 0666)) {
  check(descriptor_ >= 0);
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)),
      mode_(other.mode_),
      descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::close() { check(::close(std::exchange(descriptor_, -1)) == 0); }

void File::check(bool succeeded) const {
  if (succeeded) return;
  const std::error_code cause(errno, std::generic_category());
  throw std::system_error(
      cause, (mode_ == Mode::kRead ? "cannot read " : "cannot write ") + path_.string());
}

Index File::size() const {
  struct stat status{};
  check(fstat(descriptor_, &status) == 0);
  return status.st_size;
}

void File::read_at(Index offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    errno = ENODATA;  // if the file ends first
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), offset);
    check(count > 0);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void File::write_at(Index offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    check(count > 0);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void File::append(std::string_view text) {
  const Index before = size();
  try {
    write_at(before, std::as_bytes(std::span(text)));
  } catch (const std::system_error&) {
    truncate(before);
    throw;
  }
}

void File::truncate(Index size) { check(ftruncate(descriptor_, size) == 0); }

// A file system that cannot reserve space says so in many ways, so only errors that predict a
// failed write count.
void File::reserve() {
  if (fallocate(descriptor_, 0, 0, size()) == 0) return;
  check(errno != ENOSPC && errno != EDQUOT && errno != EFBIG && errno != EIO);
}

void File::require_room() const {
  rlimit limit{};
  check(getrlimit(RLIMIT_FSIZE, &limit) == 0);
  const bool fits = static_cast<rlim_t>(size()) <= limit.rlim_cur;
  errno = EFBIG;
  check(fits);
}

// EINVAL comes from file systems that cannot sync a directory, and have no need to.
void File::sync() { check(fsync(descriptor_) == 0 || errno == EINVAL); }

// Takes both kinds of lock. GPFS confines flock to a node but honours fcntl locks across nodes, and
// those need a file that is open for writing. On a file system with neither kind, locking always
// succeeds.
bool File::try_lock() const {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  struct flock whole{};
  whole.l_type = F_WRLCK;
  return mode_ == Mode::kRead || fcntl(descriptor_, F_OFD_SETLK, &whole) == 0 ||
         (errno != EAGAIN && errno != EACCES);
}

// Removes any old temporary file, because a rank of a killed job may still be writing to it.
TempFile::TempFile(std::filesystem::path target) : target_(std::move(target)) {
  std::error_code ignored;
  std::filesystem::remove(path(), ignored);
}

TempFile::~TempFile() {
  std::error_code ignored;
  if (!target_.empty()) std::filesystem::remove(path(), ignored);
}

std::filesystem::path TempFile::path_for(const std::filesystem::path& target) {
  return target.string() + std::string(kTempSuffix);
}

void TempFile::publish() {
  std::filesystem::rename(path(), target_);
  target_.clear();
}

AtomicFile::AtomicFile(const std::filesystem::path& path)
    : temp_file_(path), file_(temp_file_.path(), File::Mode::kAppend) {}

void AtomicFile::add(std::string_view text) {
  constexpr std::size_t kMaxBufferedBytes = 1 << 18;
  buffer_ += text;
  if (buffer_.size() > kMaxBufferedBytes) file_.append(std::exchange(buffer_, {}));
}

void AtomicFile::publish() {
  file_.append(buffer_);
  file_.sync();
  temp_file_.publish();
}

void write_atomically(const std::filesystem::path& path, std::string_view text) {
  AtomicFile file(path);
  file.add(text);
  file.publish();
}

std::string read_text_file(const std::filesystem::path& path) {
  const File file(path, File::Mode::kRead);
  std::string text(file.size(), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(text)));
  return text;
}

void sync_path(const std::filesystem::path& path) { File(path, File::Mode::kRead).sync(); }

}  // namespace quench::io
