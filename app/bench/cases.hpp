// A benchmark's name describes it: gpe-256^3, heat-320x320x96-single-rkl2.
#pragma once

#include <string>
#include <vector>

#include "io/deck/deck.hpp"

namespace quench::app {

struct BenchCase {
  std::string name;
  io::Deck deck;  // one stage
  // The same without the variants that the baselines cannot step, or without frames.
  io::Deck plain;
  bool cpu = false;
  bool writes_frames = false;
  bool weak = false;
  std::string rows{};  // of sweeps in shared memory, if not the usual
};

// Throws an InputError that says how names are made. The grid is doubled, along its last axis
// first, until it has `growth` times the points; or halved, as far as it can be, to `most_points`.
BenchCase make_case(const std::string& name, int growth = 1, std::optional<Index> most_points = {});

std::vector<std::string> default_cases(bool has_gpu, int ranks);

}  // namespace quench::app
