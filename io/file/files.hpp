// POSIX files whose every read and write is checked, and files that appear atomically. A failure
// throws a system_error that names the file.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "kernels/base/block.hpp"

namespace quench::io {

class File {
 public:
  enum class Mode : std::uint8_t { kRead, kUpdate, kAppend };  // only kAppend creates the file

  File(std::filesystem::path path, Mode mode);
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] Index size() const;
  void read_at(Index offset, std::span<std::byte> bytes) const;
  void write_at(Index offset, std::span<const std::byte> bytes);
  // Writes all of the text, or on failure leaves the file as it was.
  void append(std::string_view text);
  void truncate(Index size);

  // Claims disk space for the whole file, where the file system can.
  void reserve();
  // Throws as a write would if the file is larger than this process's RLIMIT_FSIZE.
  void require_room() const;
  // Waits until what has been written would survive a power cut. A directory can be synced too.
  void sync();
  // Closes the file and checks the result, because a network file system may report a lost write
  // only now. A file that has been synced does not need this.
  void close();

  // Returns false if another process has locked the file. The lock ends with this object.
  [[nodiscard]] bool try_lock() const;

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  Mode mode_;
  int descriptor_;
};

constexpr std::string_view kTempSuffix = ".part";

// Owns the temporary name under which a file is written. The file is deleted unless it is
// published.
class TempFile {
 public:
  explicit TempFile(std::filesystem::path target);
  TempFile(const TempFile&) = delete;
  TempFile& operator=(const TempFile&) = delete;
  ~TempFile();

  static std::filesystem::path path_for(const std::filesystem::path& target);
  [[nodiscard]] std::filesystem::path path() const { return path_for(target_); }

  // Renames the file to its target. Every writer must have synced it first.
  void publish();

 private:
  std::filesystem::path target_;
};

// A text file that is written piece by piece, and appears either complete or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);

  void add(std::string_view text);
  void publish();

 private:
  TempFile temp_file_;
  File file_;
  std::string buffer_;
};

void write_atomically(const std::filesystem::path& path, std::string_view text);
std::string read_text_file(const std::filesystem::path& path);

// Makes a file's content, or the names in a directory, survive a power cut.
void sync_path(const std::filesystem::path& path);

}  // namespace quench::io
