// A benchmark's name describes it: gpe-256^3, heat-320x320x96-single-rkl2.
#pragma once

#include <string>
#include <vector>

#include "io/deck/deck.hpp"

namespace quench::app {

struct BenchCase {
  std::string name;
  io::Deck deck;   // one stage
  io::Deck plain;  // the same without the variants that the baselines cannot step
  bool cpu = false;
};

// Throws an InputError that says how names are made.
BenchCase make_case(const std::string& name);

std::vector<std::string> default_cases(bool has_gpu);

}  // namespace quench::app
