// Text files whose every write is checked.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string_view>

namespace quench::io {

class TextFile {
 public:
  // `mode` is that of fopen.
  explicit TextFile(std::filesystem::path path, const char* mode = "w");

  // Hands the text to the system at once, so that a run in progress can be read.
  void write(std::string_view text);
  [[nodiscard]] long position() const;
  // Drops everything from `position` on; writing continues there.
  void cut_back(long position);

  // False if another process holds the file. The lock ends with this object, or with the process.
  bool try_lock();

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void check(bool succeeded) const;

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, Close> file_;
};

constexpr std::string_view kDraftSuffix = ".part";

// The name under which a file is written before it is renamed.
std::filesystem::path draft_of(const std::filesystem::path& path);

// The file appears whole or not at all.
void write_whole(const std::filesystem::path& path, std::string_view text);

}  // namespace quench::io
