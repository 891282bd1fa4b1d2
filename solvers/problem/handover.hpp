// What a solver passes to the one on the next grid beside its fields, so that a conserved quantity
// keeps its integral although it is no field of the state.
#pragma once

#include "solvers/stage/restart_state.hpp"

namespace quench {

struct Handover {
  // What a new cell takes from the old cells of the part that it overlaps.
  enum class Rule : std::uint8_t {
    kMean,          // their mean by volume
    kWeightedMean,  // their mean by volume times the array kWeight
    kLowest,        // the extremes of them and of their neighbours, or NaN if there are none
    kHighest,
  };
  // Brings a field of the state, or one of `arrays`, onto the new grid.
  using Remap = std::function<ArrayFile(const std::string& name, Rule rule)>;

  static constexpr const char* kWeight = "weight";

  std::vector<NamedFormula> arrays{};  // formulas of the state on the old grid
  Numbers numbers{};
};

// The part of a Solver that makes and takes a Handover. Both methods are collective.
class ConservingSolver {
 public:
  ConservingSolver() = default;
  ConservingSolver(const ConservingSolver&) = delete;
  ConservingSolver& operator=(const ConservingSolver&) = delete;
  virtual ~ConservingSolver() = default;

  // Call once that stage has ended. Gives no arrays if the fields' own means conserve all.
  virtual Handover hand_over(std::size_t stage) = 0;
  // Call once the fields have been resampled onto that stage's grid.
  virtual void take_over(std::size_t stage, const Numbers& numbers,
                         const Handover::Remap& remap) = 0;
};

}  // namespace quench
