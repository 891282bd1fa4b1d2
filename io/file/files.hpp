// Files whose every read and write is checked. A failure throws a system_error that names the file.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "kernels/base/block.hpp"

namespace quench::io {

class File {
 public:
  enum class Mode : std::uint8_t { kRead, kUpdate, kAppend };  // only the last creates it

  File(std::filesystem::path path, Mode mode);
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] Index size() const;
  void read_at(Index offset, std::span<std::byte> bytes) const;
  void write_at(Index offset, std::span<const std::byte> bytes);
  // Hands all of the text to the system, or none of it.
  void append(std::string_view text);
  void truncate(Index size);

  // Claims disk space for the whole file, where the file system can.
  void reserve();
  // Fails as a write would if this process's limit on file sizes is below the file's.
  void require_room() const;
  // Waits until what has been written would survive a power cut. It works on folders too.
  void sync();
  // For a file that is not synced first: a network's file system may tell of a lost write only now.
  void close();

  // False if another process holds the file. The lock ends with this object, or with the process.
  [[nodiscard]] bool try_lock() const;

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  Mode mode_;
  int descriptor_;
};

constexpr std::string_view kTempSuffix = ".part";

// The name under which a file is written. Unless it is published, the temp_file is deleted.
class TempFile {
 public:
  explicit TempFile(std::filesystem::path target);
  TempFile(const TempFile&) = delete;
  TempFile& operator=(const TempFile&) = delete;
  ~TempFile();

  static std::filesystem::path path_for(const std::filesystem::path& target);
  [[nodiscard]] std::filesystem::path path() const { return path_for(target_); }

  // Its writers must have synced it.
  void publish();

 private:
  std::filesystem::path target_;
};

// Text that is written a part at a time, to a file that appears whole or not at all.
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

// Makes a file's content, or the names in a folder, survive a power cut.
void sync_path(const std::filesystem::path& path);

}  // namespace quench::io
