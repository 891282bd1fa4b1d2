#include "io/run/setup.hpp"

#include "io/file/files.hpp"
#include "io/file/json.hpp"
#include "io/file/version.hpp"

namespace quench::io {
namespace {

template <class Range>
JsonList json_list(const Range& values, std::size_t count) {
  JsonList list;
  for (std::size_t i = 0; i < count; ++i) list.push_back(values[i]);
  return list;
}

}  // namespace

bool is_setup(const std::filesystem::path& path) try {
  constexpr std::uintmax_t kMostBytes = 1 << 24;  // several times those of the longest deck's
  if (file_size(path) > kMostBytes) return false;
  const JsonObject setup = parse_json(read_whole(path));
  return setup["format"].is_integer() && setup["stages"][0]["periodic"].is_array();
} catch (const std::runtime_error&) {
  return false;
}

InputChecksums inputs_in_setup(const std::filesystem::path& path) {
  return is_setup(path) ? texts_in(parse_json(read_whole(path)), "inputs") : InputChecksums{};
}

std::string print_setup(const Problem& problem, const InputChecksums& inputs) {
  JsonList stages;
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    const Stage& stage = problem.stages[index];
    std::array<bool, kAxes> periodic{};
    for (int axis = 0; axis < kAxes; ++axis)
      periodic[axis] = stage.boundaries[axis] == Boundary::kPeriodic;
    JsonObject object{{"kind", stage.kind_name()},
                      {"start", stage.start},
                      {"duration", stage.duration},
                      {"points", json_list(stage.grid.points, problem.dimensions)},
                      {"lower", json_list(stage.grid.lower, problem.dimensions)},
                      {"upper", json_list(stage.grid.upper, problem.dimensions)},
                      {"periodic", json_list(periodic, problem.dimensions)}};
    for (const auto& [name, value] : problem.constants(index)) {
      if (const auto* list = std::get_if<std::vector<double>>(&value)) {
        object.insert(name, json_list(*list, list->size()));
      } else {
        object.insert(name, std::get<double>(value));
      }
    }
    stages.push_back(std::move(object));
  }
  JsonObject setup{{"format", kFileFormat}, {"stages", std::move(stages)}};
  add_texts(setup, "inputs", inputs);
  return print_json(setup);
}

}  // namespace quench::io
