#include "app/setup/tuning_file.hpp"

#include <cstdlib>

#include "io/file/files.hpp"
#include "io/file/version.hpp"

namespace quench::app {
namespace {

io::JsonObject read_cards(const std::filesystem::path& path) {
  if (!exists(path)) return {};
  const io::JsonObject all = io::parse_json(io::read_whole(path));
  const std::int64_t format = all["format"].value_or(std::int64_t{0});
  if (format < 1 || format > io::kFileFormat || !all["cards"].is_table())
    throw std::runtime_error("it is not a tuning file of this version");
  return *all["cards"].as_table();
}

}  // namespace

io::JsonObject to_json(const cuda::Tuning::Choices& choices) {
  io::JsonObject object;
  for (const auto& [topic, option] : choices) object.insert(topic, option);
  return object;
}

cuda::Tuning::Choices choices_in(const io::JsonObject& object) {
  cuda::Tuning::Choices choices;
  for (const auto& [topic, option] : object)
    choices[std::string(topic.str())] = option.value_or(std::string());
  return choices;
}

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
  const io::JsonObject cards = read_cards(path);
  const io::JsonObject* const stored = cards[card].as_table();
  return stored != nullptr ? choices_in(*stored) : cuda::Tuning::Choices();
}

void write_tuning(const std::filesystem::path& path, const std::string& card,
                  const cuda::Tuning::Choices& choices) {
  io::JsonObject cards = read_cards(path);
  cards.insert_or_assign(card, to_json(choices));
  create_directories(absolute(path).parent_path());
  io::write_whole(path, io::print_json(io::JsonObject{{"format", io::kFileFormat},
                                                      {"cards", std::move(cards)}}));
}

}  // namespace quench::app
