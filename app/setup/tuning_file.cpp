#include "app/setup/tuning_file.hpp"

#include <nlohmann/json.hpp>

#include <cstdlib>

#include "io/file/files.hpp"
#include "io/file/json.hpp"
#include "io/file/version.hpp"

namespace quench::app {
namespace {

io::Json read_cards(const std::filesystem::path& path) {
  if (!exists(path)) return io::Json::object();
  io::Json all = io::parse_json(io::read_text_file(path));
  const io::Json& format = all["format"];
  if (!format.is_number_integer() || format < 1 || format > io::kFileFormat ||
      !all["cards"].is_object())
    throw std::runtime_error("it is not a tuning file of this version");
  return all["cards"];
}

}  // namespace

std::filesystem::path tuning_path() {
  if (const char* const given = std::getenv("QUENCH_TUNING")) return given;
  for (const auto& [variable, rest] :
       {std::pair{"XDG_CACHE_HOME", "quench/tuning.json"}, {"HOME", ".cache/quench/tuning.json"}}) {
    const char* const folder = std::getenv(variable);
    if (folder != nullptr && *folder != 0) return std::filesystem::path(folder) / rest;
  }
  return {};
}

cuda::Tuning::Choices read_tuning(const std::filesystem::path& path, const std::string& card) {
  return io::strings_in(io::member_of(read_cards(path), card));
}

void write_tuning(const std::filesystem::path& path, const std::string& card,
                  const cuda::Tuning::Choices& choices) {
  io::Json cards = read_cards(path);
  cards[card] = choices;
  create_directories(absolute(path).parent_path());
  io::write_atomically(
      path, io::print_json(io::Json{{"format", io::kFileFormat}, {"cards", std::move(cards)}}));
}

}  // namespace quench::app
