// A new folder in the working directory, which is deleted with this object.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace quench::app {

class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& prefix) : name_(prefix + "-XXXXXX") {
    if (mkdtemp(name_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot make a folder here");
    }
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code left_behind;
    std::filesystem::remove_all(name_, left_behind);
  }

  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::string name_;
};

}  // namespace quench::app
