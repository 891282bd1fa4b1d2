// Builds a benchmark's deck from its name, such as gpe-256^3 or heat-320x320x96-single-rkl2.
#pragma once

#include <string>
#include <vector>

#include "io/deck/deck.hpp"

namespace quench::app {

struct BenchCase {
  std::string name;
  io::Deck deck;  // has one stage, apart from a solve for modes
  // The baseline's deck: without the variants that a baseline cannot step, or else without frames.
  io::Deck plain;
  bool cpu = false;
  bool writes_frames = false;
  bool weak = false;
  std::string rows{};  // the layout of a sweep's rows in shared memory, if not the usual one
  bool is_timed_whole = false;  // whether the time is that of the stage, and not of a step
};

// An unknown name throws an InputError that lists the choices. For weak scaling the grid is
// doubled, along its last axis first, until it has `growth` times the points. For `most_points` it
// is halved, as far as it can be.
BenchCase make_case(const std::string& name, int growth = 1, std::optional<Index> most_points = {});

std::vector<std::string> default_cases(bool has_gpu, int ranks);

}  // namespace quench::app
