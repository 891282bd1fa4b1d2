#pragma once

#include <string>
#include <string_view>

namespace quench::io {

// UTF-8 text as it must stand between double quotes. What XML cannot hold becomes a space.
std::string xml_escaped(std::string_view text);

}  // namespace quench::io
