// Advice for the user that does not stop the run.
#pragma once

#include <string>

namespace quench {

struct Warning {
  std::string topic;  // a run prints one warning for each topic
  std::string text;
};

}  // namespace quench
