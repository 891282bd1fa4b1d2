// Reads what one face of the box asks of each field of [equations].
#pragma once

#include "io/deck/scope.hpp"
#include "solvers/equations/walls.hpp"

namespace quench::io {

// By field. `face` is a word for all the fields, or a table with an entry for some of them.
std::vector<equations::WallRequest> read_wall_requests(const Entry& face,
                                                       const std::vector<std::string>& names,
                                                       const Scope& scope);

}  // namespace quench::io
