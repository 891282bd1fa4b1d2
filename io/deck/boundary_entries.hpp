// Tracks which entry of the deck governs each face of the box, as [boundary] and then each stage's
// own table set them.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/deck/entry.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench::io {

class BoundaryEntries {
 public:
  // The index of the surface of heat's solid, which follows the faces of the box.
  static constexpr int kSurface = kBoxFaces;
  using KindOf = std::function<Boundary(const Entry&)>;

  // A face has `default_word` until a table sets it. `kind_of` tells a periodic face from a wall.
  BoundaryEntries(std::string default_word, KindOf kind_of, bool has_surface = false);

  // Applies a table, and returns the kind of each axis. The key `x` sets both faces of that axis,
  // and `x_min` sets one and takes precedence.
  Boundaries update(const Entry& table, int dimensions);
  [[nodiscard]] const Entry& of(int face) const { return faces_.at(face).value(); }
  void clear() { faces_ = {}; }

 private:
  // Sets the faces from `first` to `last`, if the table has that key.
  void take(const Entry& table, const std::string& key, int first, int last);

  std::string default_word_;
  KindOf kind_of_;
  bool has_surface_;
  std::array<std::optional<Entry>, kSurface + 1> faces_;
  std::array<int, kAxes + 1> last_set_{};  // the face of each axis that a message should blame
};

}  // namespace quench::io
