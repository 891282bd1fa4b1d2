// What a deck has said so far of each face of the box: in [boundary], and then in its stages.
#pragma once

#include <functional>

#include "io/deck/entry.hpp"
#include "solvers/domain/grid.hpp"

namespace quench::io {

class BoundaryEntries {
 public:
  // Takes the faces that the table names. It may also hold `other_keys`.
  void update(const Entry& table, int dimensions, std::vector<std::string> other_keys = {});

  // Faces are numbered 2 axis + side.
  [[nodiscard]] const std::optional<Entry>& of(int face) const { return faces_.at(face); }

  // Fails if one end of an axis is periodic and the other is not.
  [[nodiscard]] Boundaries kinds(Boundary otherwise,
                                 const std::function<Boundary(const Entry&)>& kind_of) const;

 private:
  std::array<std::optional<Entry>, std::size_t{2} * kAxes> faces_;
  std::array<int, kAxes> last_set_{};  // the face of each axis
};

}  // namespace quench::io
