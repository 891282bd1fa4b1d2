// The entries that hold for the box's faces, as [boundary] and then each stage's table set them.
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
  // The face that a heat problem's part has of its own follows the box's.
  static constexpr int kSurface = kBoxFaces;
  using KindOf = std::function<Boundary(const Entry&)>;

  // `default_word` is the word that a face has until a table sets it.
  BoundaryEntries(std::string default_word, KindOf kind_of, bool has_surface = false);

  // `x` sets both of its faces, and `x_min` one, with precedence. Gives the kind of each axis.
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
