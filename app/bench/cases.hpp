// A benchmark's name describes it: gpe-256^3, gpe-320x320x96-single-rotating.
#pragma once

#include <string>
#include <vector>

#include "io/deck/deck.hpp"

namespace quench::app {

struct BenchCase {
  std::string name;
  io::Deck deck;   // one stage
  io::Deck plain;  // the same grid with a static trap, which is all that the baselines can step
  bool cpu = false;
};

// Throws an InputError that says how names are made.
BenchCase make_case(const std::string& name);

std::vector<std::string> default_cases(bool has_gpu);

}  // namespace quench::app
