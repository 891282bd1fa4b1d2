#include "io/run/setup.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <stdexcept>
#include <variant>

#include "io/file/files.hpp"
#include "io/file/json.hpp"
#include "io/file/version.hpp"

namespace quench::io {
namespace {

// The content of a setup.json, or null if the file is missing or Quench did not write it.
Json read_setup(const std::filesystem::path& path) try {
  constexpr std::uintmax_t kMaxBytes = 1 << 25;  // several times what the longest deck gives
  if (file_size(path) > kMaxBytes) return nullptr;
  Json setup = parse_json(read_text_file(path));
  const Json& stages = member_of(setup, "stages");
  const bool is_ours = member_of(setup, "format").is_number_integer() && !stages.empty() &&
                       member_of(stages.front(), "periodic").is_array();
  return is_ours ? std::move(setup) : Json();
} catch (const std::runtime_error&) {
  return nullptr;
}

// For each axis, its place among the distinct `gradings` so far, or null if its cells are equal.
Json places_of_gradings(const Grid& grid, std::vector<Grading>& gradings) {
  Json places = Json::array();
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    const Grading& own = grid.grading[axis];
    const Index place = std::ranges::find(gradings, own) - gradings.begin();
    if (own && place == std::ssize(gradings)) gradings.push_back(own);
    places.push_back(own ? Json(place) : Json());
  }
  return places;
}

Json print_constant(const Constants::mapped_type& constant) {
  return std::visit([](const auto& value) { return Json(value); }, constant);
}

// A constant is listed for each combination only if they differ in it.
Json print_members(const Ensemble& ensemble, std::span<const std::vector<Constants>> constants) {
  Json object{{"count", ensemble.count},
              {"scan", Json::array()},
              {"frames_hold_members", ensemble.frames_hold_members}};
  for (const auto& [name, values] : ensemble.scans)
    object["scan"].push_back({{"name", name}, {"values", values}});
  for (std::size_t stage = 0; stage < ensemble.variations.size(); ++stage) {
    Json differing = Json::object();
    for (const auto& [name, first] : constants.front()[stage]) {
      Json all = Json::array();
      for (const std::vector<Constants>& own : constants)
        all.push_back(print_constant(own[stage].at(name)));
      if (std::count(all.begin(), all.end(), all.front()) < std::ssize(all)) differing[name] = all;
    }
    object["constants"].push_back(std::move(differing));
  }
  return object;
}

}  // namespace

bool is_setup(const std::filesystem::path& path) { return !read_setup(path).is_null(); }

InputChecksums inputs_in_setup(const std::filesystem::path& path) {
  return strings_in(member_of(read_setup(path), "inputs"));
}

std::string print_setup(const Problem& problem, const InputChecksums& inputs,
                        const std::optional<Ensemble>& ensemble,
                        std::span<const std::vector<Constants>> constants) {
  Json setup{{"format", ensemble ? kEnsembleFormat : kFileFormat}, {"stages", Json::array()}};
  if (ensemble) setup["ensemble"] = print_members(*ensemble, constants);
  if (std::ranges::any_of(problem.stages, &Stage::adds_vacuum_noise)) setup["vacuum_noise"] = true;
  std::vector<Grading> gradings;
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    const Stage& stage = problem.stages[index];
    Json object{{"kind", stage.kind_name()}, {"start", stage.start}, {"duration", stage.duration}};
    for (int axis = 0; axis < problem.dimensions; ++axis) {
      object["points"].push_back(stage.grid.points[axis]);
      object["lower"].push_back(stage.grid.lower[axis]);
      object["upper"].push_back(stage.grid.upper[axis]);
      object["periodic"].push_back(stage.boundaries[axis] == Boundary::kPeriodic);
    }
    if (stage.grid.is_graded()) object["graded"] = places_of_gradings(stage.grid, gradings);
    if (stage.grid.geometry != Geometry::kCartesian)
      object["geometry"] = kGeometryNames.at(static_cast<std::size_t>(stage.grid.geometry));
    for (const auto& [name, constant] : problem.stage_model(index)->constants())
      object[name] = print_constant(constant);
    setup["stages"].push_back(std::move(object));
  }
  for (const Grading& grading : gradings) setup["faces"].push_back(grading.faces());
  if (!inputs.empty()) setup["inputs"] = inputs;
  return print_json(setup);
}

}  // namespace quench::io
